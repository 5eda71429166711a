const common = {
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  // Source imports name the compiled file.
  moduleNameMapper: { '^(\\.\\.?/.*)\\.js$': '$1' },
  moduleFileExtensions: ['js', 'ts', 'json', 'cjs', 'node'],
  modulePathIgnorePatterns: ['<rootDir>/bench', '<rootDir>/test/fixtures'],
};

export default {
  testTimeout: 120_000,
  projects: [
    { ...common, displayName: 'unit', testMatch: ['<rootDir>/test/unit/**/*.test.ts'] },
    { ...common, displayName: 'backends', testMatch: ['<rootDir>/test/backends/**/*.test.ts'] },
  ],
};
