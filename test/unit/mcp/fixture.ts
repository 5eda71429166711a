import { execSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Mcp } from '../../../keeper/mcp/index.js';
import { fateOf, TEST_SERVER } from '../../support/mcp.js';

export const server = (name, ...quirks) => ({
  name,
  command: process.execPath,
  args: [TEST_SERVER, ...quirks],
});

export const isAlive = (pid) => execSync(fateOf(pid)).toString() === 'alive\n';

/** The keeper's MCP part on folders of its own, new for each test. */
export function useMcp() {
  let root;
  const all = [];
  const fixture = {
    mcp: undefined,
    context: undefined,
    options: undefined,
    path: (name = '.mcp') => path.join(fixture.options.workdir, name),
    read: (name = '.mcp') => readFileSync(fixture.path(name), 'utf8'),
    /** Stands for a new keeper on the same folders. */
    takeOver: () => all.push((fixture.mcp = new Mcp(fixture.options))),
    start: (...defaults) => fixture.mcp.start(defaults, fixture.context),
    add: (config) => fixture.mcp.add(config, fixture.context),
    list: () => fixture.mcp.list(fixture.context),
    tools: async () => (await fixture.mcp.listTools(fixture.context)).map((tool) => tool.name),
    async call(tool, input = {}, signal = fixture.context.signal) {
      const output = await fixture.mcp.callTool(`mcp__${tool}`, input, { ...fixture.context, signal });
      return { ...output, text: output.content[0]?.text };
    },
    /** Evaluates `code` inside the test server called `name`. */
    run: (name, code, signal = undefined) => fixture.call(`${name}__run`, { code }, signal),
  };

  beforeEach(() => {
    root = realpathSync(mkdtempSync(path.join(tmpdir(), 'dws-mcp-')));
    fixture.options = { workdir: path.join(root, 'work'), stateDir: path.join(root, 'state') };
    for (const folder of Object.values(fixture.options)) mkdirSync(folder);
    fixture.context = {
      settings: {
        env: { FROM_SPEC: 'spec' },
        secrets: { TOKEN: 'token-"marker"' },
        maxCommandTimeoutMs: 1000,
      },
      signal: new AbortController().signal,
    };
    fixture.takeOver();
  });
  afterEach(async () => {
    await Promise.all(all.splice(0).map((mcp) => mcp.close()));
    rmSync(root, { recursive: true });
  });
  return fixture;
}
