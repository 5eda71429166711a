// The least that a durable call can be: an update that runs an empty activity.
const { condition, defineUpdate, proxyActivities, setHandler } = require('@temporalio/workflow');

exports.bare = async function bare() {
  setHandler(defineUpdate('ping'), () => proxyActivities({ startToCloseTimeout: '1m' }).nothing());
  await condition(() => false);
};
