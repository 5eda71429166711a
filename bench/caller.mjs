// Runs one command through us or a peer, and writes its output to a file.
import { renameSync, writeFileSync } from 'node:fs';
import { Workspaces } from '../dist/client/index.js';
import { localPeers } from './peers.mjs';
import { sh } from './stack.mjs';

const [name, id, command, file] = process.argv.slice(2);
process.send('ready');
const output =
  name === 'ours'
    ? await sh((await Workspaces.connect()).get(id), command, { callId: 'the-call' })
    : await (await localPeers[name](process.env.DWS_HOME)).exec(command);
writeFileSync(`${file}.part`, output);
renameSync(`${file}.part`, file);
