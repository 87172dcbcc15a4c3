// Libraries that few programs need, and that those need at once. This file is CommonJS because a plain `require` is the
// only way of loading that is lazy, synchronous and also followed by bundlers, which `createRequire` is not.

exports.loadValidator = () => require('@cfworker/json-schema');
exports.loadMiniSearch = () => require('minisearch');
exports.loadStemmer = () => require('stemmer');
