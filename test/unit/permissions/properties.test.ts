import { execFileSync, spawnSync } from 'node:child_process';
import { lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { ANYTHING, overlap } from '../../../permissions/wildcard.js';
import { allow, bash, deny } from './support.js';

const seed = 20260101;
const oneOf = (text: string) => fc.constantFrom(...text.split(' '));
const joined = (part, separator, maxLength) =>
  fc.array(part, { maxLength }).map((parts) => parts.join(separator));

// Lines made of these are really run. None can name a file outside the scratch directory, or loop.
const syntax = fc.oneof(
  oneOf(
    `; & && || | |& ( ) { } $( \` ' " \\ # $ $' $" \${x:- $(( )) <( < > >& &> <<E <<'E' <<-E <<< E ! , * = [ ] x=`,
  ),
  fc.constantFrom(' ', ' ', '\n', '\\\n', '\nE\n', '\t', '\r', 'é', '😀'),
);
const soup = (...words: string[]) => joined(fc.oneof(syntax, fc.constantFrom(...words)), '', 12);

let scratch;
beforeEach(() => (scratch = mkdtempSync(join(tmpdir(), 'dws-permissions-'))));
afterEach(() => rmSync(scratch, { recursive: true, force: true }));

/** Descriptor 3 stays open in background commands, so this waits for them too. */
function run(line, cwd) {
  const env = { PATH: `${join(scratch, 'bin')}:${process.env.PATH}`, HOME: cwd, GIT_OPTIONAL_LOCKS: '0' };
  spawnSync('bash', ['-c', '--', line], { cwd, env, stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
}

function snapshot(directory) {
  return readdirSync(directory, { recursive: true, encoding: 'utf8' })
    .sort()
    .map((name) => [
      name,
      lstatSync(join(directory, name)).isFile() && readFileSync(join(directory, name), 'hex'),
    ]);
}

test('any string gets a decision, in one line', () => {
  const line = fc.oneof(
    fc.string({ unit: 'binary' }),
    soup('ls ', 'rm ', 'cd ', 'cp ', 'env ', 'sh -c ', '~', '/', '..'),
  );
  const mode = oneOf('default accept_edits explore bypass dont_ask');
  const rules = [deny('git push:*'), deny('secrets/**', 'Write'), allow('rm *')];
  fc.assert(
    fc.property(mode, line, (mode, line) => {
      expect(bash(mode, rules, line).reason).toMatch(/^.+\.$/m);
    }),
    { seed, numRuns: 3000 },
  );
});

test('a denied command before any line is never allowed', () => {
  fc.assert(
    fc.property(
      soup('ls ', 'echo ', 'a'),
      fc.constantFrom('; ', ' && ', ' | ', ' & ', '\n'),
      (line, joint) => {
        expect(bash('bypass', [deny('git push:*')], `git push${joint}${line}`).behavior).not.toBe('allow');
      },
    ),
    { seed, numRuns: 2000 },
  );
});

test('bash never runs a denied command in a line that was allowed', () => {
  const [bin, work] = [join(scratch, 'bin'), join(scratch, 'work')];
  mkdirSync(bin);
  writeFileSync(join(bin, 'banned'), '#!/bin/sh\n: > "$0.ran"\n', { mode: 0o755 });
  run('banned', scratch);
  rmSync(join(bin, 'banned.ran'));

  const part = soup('echo ', 'echo ', 'eval ', 'env ', 'bash -c ', 'a');
  const lines = fc
    .sample(fc.tuple(part, fc.constantFrom('', ' ', '\n', ';'), part), { seed, numRuns: 2500 })
    .map(([before, joint, after]) => `echo ${before}${joint}banned ${after}`)
    .filter((line) => bash('bypass', [deny('banned:*')], line).behavior === 'allow');
  expect(lines.length).toBeGreaterThan(300);
  mkdirSync(work);
  for (const line of lines) {
    run(line, work);
    expect([line, readdirSync(bin)]).toEqual([line, ['banned']]);
  }
});

test('a line that was judged read-only changes nothing when bash runs it', () => {
  for (const name of ['a', 'b', '-delete', '--output=c']) writeFileSync(join(scratch, name), 'text\n');
  const identity = '-c user.name=a -c user.email=a@example.com';
  run(`git init -q --template= && git add . && git ${identity} commit -qm a && git branch old`, scratch);
  expect(execFileSync('git', ['branch'], { cwd: scratch, encoding: 'utf8' })).toContain('old');
  const before = snapshot(scratch);

  const program = fc.oneof(
    oneOf('ls cat echo find tee printf touch rm sed env xargs eval command'),
    oneOf('branch tag diff log config reflog remote').map((name) => `git ${name}`),
  );
  const argument = oneOf(
    'a b new old * -d -D -l -a -m -v -i -- --list --get --output=c -delete -fprint a.b expire add touch',
  );
  const command = fc.tuple(program, joined(argument, ' ', 3)).map((words) => words.join(' '));
  const line = fc.oneof(
    command,
    fc.tuple(command, soup(' touch new', 'ls ', 'a')).map((parts) => parts.join(' ')),
  );
  const lines = new Set(
    fc.sample(line, { seed, numRuns: 3000 }).filter((line) => bash('explore', [], line).behavior === 'allow'),
  );
  expect(lines.size).toBeGreaterThan(300);
  for (const line of lines) {
    run(line, scratch);
    expect([line, snapshot(scratch)]).toEqual([line, before]);
  }
});

test('a wildcard matches what the same regular expression matches', () => {
  fc.assert(
    fc.property(joined(oneOf('a b *'), '', 6), joined(oneOf('a b'), '', 8), (pattern, text) => {
      const wildcard = Array.from(pattern as string, (char) => (char === '*' ? ANYTHING : char));
      const expected = new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(text);
      expect([overlap(wildcard, text), overlap(text, wildcard)]).toEqual([expected, expected]);
    }),
    { seed, numRuns: 2000 },
  );
});
