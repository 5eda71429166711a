const { executeChild } = require('@temporalio/workflow');
const { workspace } = require('durable-workspace/in-workflow');

// A user may bundle ours along with their own.
Object.assign(exports, require('durable-workspace/workflows'));

/** Makes the requests in turn, and gives the result of each or the code of its error. */
exports.drive = async (id, taskQueue, requests) => {
  const ws = workspace(id, { taskQueue });
  const results = [];
  for (const [method, ...args] of requests) {
    const value = await ws[method](...args).catch((error) => {
      if (!error.type) throw error;
      return error.type;
    });
    results.push(ArrayBuffer.isView(value) ? [...value] : value);
  }
  return results;
};

exports.delegate = (taskQueue, task) => executeChild('dwsTask', { taskQueue, args: [task] });
