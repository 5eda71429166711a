import { once } from 'node:events';
import http from 'node:http';
import { json } from 'node:stream/consumers';

/**
 * A model provider on loopback, in OpenAI's and Anthropic's wire formats. Each model name has a script: a list of
 * replies, or a function of the request and its number. A reply is `{ text, calls: [[name, input]], finish }`, where
 * an input that is a string is sent as it is, or else `{ status, headers, message }`.
 */
export class ModelServer {
  private readonly models = new Map();
  private readonly server = http.createServer((request, response) => void this.answer(request, response));
  url;

  async start() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${this.server.address().port}`;
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  /** For a worker. Every known provider is pointed here, so none can fall back to its real address. */
  get env() {
    return Object.fromEntries(
      ['openai', 'anthropic', 'dashscope'].flatMap((name) => [
        [`${name.toUpperCase()}_BASE_URL`, `${this.url}/${name}/v1`],
        [`${name.toUpperCase()}_API_KEY`, `${name}-key-marker`],
      ]),
    );
  }

  /** Gives the model's name, for a task, and the requests that it gets. */
  script(replies, provider = 'dashscope') {
    const name = `model-${this.models.size}`;
    const requests = [];
    this.models.set(name, { replies, requests });
    return { name, model: `${provider}:${name}`, requests };
  }

  private async answer(request, response) {
    const body = await json(request);
    const { replies, requests } = this.models.get(body.model);
    const seen = {
      ...body,
      url: request.url,
      headers: request.headers,
      at: Date.now(),
      text: JSON.stringify(body),
    };
    const index = requests.push(seen) - 1;
    const reply = (await (Array.isArray(replies) ? replies[index] : replies(seen, index))) ?? {
      status: 400,
      message: 'The script has ended.',
    };
    const format = request.url.endsWith('/messages') ? anthropic : openai;
    const error = { type: 'error', error: { type: 'scripted', message: reply.message } };
    response.writeHead(reply.status ?? 200, { 'content-type': 'application/json', ...reply.headers });
    response.end(JSON.stringify(reply.status ? error : format(reply)));
  }
}

export function useModelServer() {
  const server = new ModelServer();
  beforeAll(() => server.start());
  afterAll(() => server.stop());
  return server;
}

/** A reply that runs one command. */
export const runs = (command) => ({ calls: [['Bash', { command }]] });

// Both give every call the id call_0, as some real models do, and count 100 tokens in and 10 out.

function openai({ text = null, calls = [], finish }) {
  const tool_calls = calls.map(([name, input]) => ({
    id: 'call_0',
    type: 'function',
    function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
  }));
  const finish_reason = finish ?? (calls.length > 0 ? 'tool_calls' : 'stop');
  return {
    choices: [{ index: 0, message: { role: 'assistant', content: text, tool_calls }, finish_reason }],
    usage: { prompt_tokens: 100, completion_tokens: 10 },
  };
}

function anthropic({ text, calls = [] }) {
  return {
    type: 'message',
    content: [
      ...(text ? [{ type: 'text', text }] : []),
      ...calls.map(([name, input]) => ({ type: 'tool_use', id: 'call_0', name, input })),
    ],
    stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn',
    usage: { input_tokens: 100, output_tokens: 10 },
  };
}
