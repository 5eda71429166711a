module.exports = () => globalThis.stopTemporal();
