import { readFiles } from './files.js';

readFiles(process.argv[2]).then((calls) => console.log(JSON.stringify(calls)));
