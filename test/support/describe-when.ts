/** Skips what this machine cannot run. CI must run everything, so there it fails instead. */
export function describeWhen(isPossible, need) {
  return (name, tests) => {
    if (isPossible()) describe(name, tests);
    else if (process.env.CI !== 'true') describe.skip(name, tests);
    else
      test(name, () => {
        throw new Error(`These tests need ${need}.`);
      });
  };
}
