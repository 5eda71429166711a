const { CancellationScope, workflowInfo } = require('@temporalio/workflow');
const { workspace } = require('durable-workspace/in-workflow');

/** Runs a script in a workspace of its own. After any crash it goes on from the step that it was in. */
exports.runScript = async function runScript(script, taskQueue) {
  const ws = workspace(workflowInfo().workflowId, { taskQueue });
  await ws.initialize({ backend: { type: 'local' } });
  try {
    await ws.writeFile('script.sh', script);
    const result = await ws.callTool('Bash', { command: 'sh script.sh' });
    return result.text;
  } finally {
    await CancellationScope.nonCancellable(() => ws.destroy());
  }
};
