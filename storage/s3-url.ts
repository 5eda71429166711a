import { unescape } from 'node:querystring';
import { WorkspaceError } from '../protocol/errors.js';

export interface S3Address {
  bucket: string;
  /** Empty, or ends with a slash. */
  prefix: string;
  endpoint?: string;
  region?: string;
}

/** Its errors never repeat the URL, which may hold a secret by mistake. */
export function parseS3Url(text: string): S3Address {
  const url = URL.parse(text);
  if (!url?.hostname || url.port || url.hash) throw invalid('is not valid');
  if (url.username || url.password)
    throw invalid('holds credentials, which belong in the AWS variables or profile');

  const { endpoint, region, ...others } = Object.fromEntries(url.searchParams);
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw invalid(`has the unknown option ${JSON.stringify(unknown)}`);
  if (endpoint !== undefined && !(/^https?:\/\/[^@]+$/i.test(endpoint) && URL.canParse(endpoint))) {
    throw invalid('has an endpoint that is not a plain http:// or https:// URL');
  }
  if (region === '') throw invalid('has an empty region');

  const names = unescape(url.pathname).split('/').filter(Boolean);
  return { bucket: url.hostname, prefix: names.map((name) => `${name}/`).join(''), endpoint, region };
}

function invalid(problem: string): WorkspaceError {
  return new WorkspaceError(
    'invalid_input',
    `The storage URL ${problem}. Write it as s3://bucket/prefix, with ?endpoint=https://host&region=name if needed.`,
  );
}
