#!/usr/bin/env node
import { reportFailure } from './errors.js';
import { tolerateClosedPipes } from './print.js';
import { createProgram } from './program.js';

tolerateClosedPipes();
createProgram().parseAsync().catch(reportFailure);
