import { DaytonaStandIn } from '../stand-ins/daytona.js';
import { cloudContract } from './cloud.js';

// This spends the key's credit, so it takes a variable of its own.
const key = process.env.DWS_TEST_DAYTONA_KEY;
cloudContract('daytona', new DaytonaStandIn(), key && { DAYTONA_API_KEY: key }, 'createDaytonaBackend');
