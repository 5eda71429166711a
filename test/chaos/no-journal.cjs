// Preloaded into workers to show that the checker can fail: they get the keeper that DWS_CHAOS_KEEPER names.
const Module = require('node:module');

const resolve = Module._resolveFilename;
Module._resolveFilename = function (request, ...rest) {
  return request === '#keeper' ? process.env.DWS_CHAOS_KEEPER : resolve.call(this, request, ...rest);
};
