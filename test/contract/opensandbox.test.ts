import { OpenSandboxStandIn } from '../stand-ins/opensandbox.js';
import { cloudContract } from './cloud.js';

const { DWS_TEST_OPENSANDBOX_DOMAIN: domain, DWS_TEST_OPENSANDBOX_KEY: key = '' } = process.env;
const real = domain && { OPEN_SANDBOX_DOMAIN: domain, OPEN_SANDBOX_API_KEY: key };
cloudContract('opensandbox', new OpenSandboxStandIn(), real, 'createOpenSandboxBackend');
