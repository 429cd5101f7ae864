// Line coverage from V8's block counters, for a process that preloads this file with --require.
// The settings are in config.json, and coverage_records.go describes the output.
'use strict';
const { appendFileSync, existsSync, readFileSync, realpathSync } = require('node:fs');
const { Session } = require('node:inspector');
const path = require('node:path');
const { fileURLToPath } = require('node:url');
const vm = require('node:vm');
const { threadId } = require('node:worker_threads');
const config = require('./config.json');

const root = realpathSync(config.root);
const outputPath = path.join(__dirname, `${process.pid}-${threadId}.jsonl`);
const session = new Session();

// callInspector is synchronous, because the session is on this thread.
function callInspector(method, parameters) {
  let result;
  session.post(method, parameters, (_, value) => { result = value; });
  return result;
}

// getProjectPath returns location, a path or a file URL, relative to the root; or '' for a dependency or a test.
function getProjectPath(location) {
  const absolutePath = location.startsWith('file://') ? fileURLToPath(location) : location;
  const relativePath = path.isAbsolute(absolutePath) ? path.relative(root, absolutePath).replaceAll(path.sep, '/') : '';
  return /^\.\.\/|(^|\/)node_modules\/|\.(test|spec)\.\w+$/.test(relativePath) ? '' : relativePath;
}

// readSourceMap returns the map that source names, with absolute paths in its sources, or undefined.
function readSourceMap(source, scriptPath) {
  const reference = [...source.matchAll(/^\/\/# sourceMappingURL=(\S+)/gm)].at(-1)?.[1];
  if (!reference) return undefined;
  const isInline = reference.startsWith('data:');
  const mapPath = isInline ? scriptPath : path.resolve(path.dirname(scriptPath), reference);
  try {
    const map = JSON.parse(isInline ? Buffer.from(reference.slice(reference.indexOf(',') + 1), 'base64') : readFileSync(mapPath));
    const sources = map.sources.map((name) => name.startsWith('file://') ? fileURLToPath(name) : path.resolve(path.dirname(mapPath), map.sourceRoot || '', name));
    return { mappings: map.mappings, sources: sources.map((name) => existsSync(name) || sources.length > 1 ? name : scriptPath) };
  } catch {
    return undefined; // a missing or invalid map leaves the script's own lines
  }
}

// decodeSegment returns the numbers in a base64 VLQ segment of a source map.
function decodeSegment(segment) {
  const numbers = [];
  let value = 0, shift = 0;
  for (const character of segment) {
    const digit = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'.indexOf(character);
    value += (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      numbers.push(value & 1 ? -(value >>> 1) : value >>> 1);
      value = shift = 0;
    }
  }
  return numbers;
}

// listProbes returns, for each source line, the offset in the script at which its code starts, in order of offset.
function listProbes(source, file) {
  const map = readSourceMap(source, path.join(root, file));
  const mappingLines = map?.mappings.split(';'), files = map?.sources.map(getProjectPath);
  const probes = new Map();
  let offset = 0, sourceIndex = 0, sourceLine = 0, sourceColumn = 0;
  source.split('\n').forEach((text, index) => {
    if (!map) probes.set(index, { offset: offset + text.search(/[^\s}]|$/), file, line: index + 1 });
    let column = 0;
    for (const numbers of mappingLines?.[index]?.split(',').map(decodeSegment) ?? []) {
      column += numbers[0] ?? 0;
      if (numbers.length < 4) continue;
      sourceIndex += numbers[1];
      sourceLine += numbers[2];
      sourceColumn += numbers[3];
      const key = `${sourceIndex}:${sourceLine}`;
      // Transpilers also map the indentation before a statement, and the end of the previous block, to its line.
      const start = column + text.slice(column, column + 200).search(/[^\s};]|$/);
      if (files[sourceIndex] && start < text.length && !(probes.get(key)?.sourceColumn <= sourceColumn)) {
        probes.set(key, { offset: offset + start, file: files[sourceIndex], line: sourceLine + 1, sourceColumn });
      }
    }
    offset += text.length + 1;
  });
  return [...probes.values()].sort((a, b) => a.offset - b.offset);
}

// findProbeIndex returns the index of the first probe at or after offset.
function findProbeIndex(probes, offset) {
  let low = 0, high = probes.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (probes[middle].offset < offset) low = middle + 1; else high = middle;
  }
  return low;
}

const probesByScript = new Map();

// writeRecord appends what ran since the previous record. failed is undefined if the framework does not report it.
function writeRecord(name = '', failed = undefined) {
  const record = { name, failed, covered: {}, executable: {} };
  const addLine = (ranges, { file, line }) => (ranges[file] ??= []).push(line, line);
  for (const { scriptId, url, functions } of callInspector('Profiler.takePreciseCoverage').result) {
    if (!probesByScript.has(scriptId)) {
      const file = getProjectPath(url);
      if (file) {
        callInspector('Debugger.enable');
        callInspector('Debugger.setSkipAllPauses', { skip: true });
      }
      probesByScript.set(scriptId, file ? listProbes(callInspector('Debugger.getScriptSource', { scriptId })?.scriptSource ?? '', file) : []);
      probesByScript.get(scriptId).forEach((probe) => addLine(record.executable, probe));
    }
    const probes = probesByScript.get(scriptId);
    if (probes.length === 0) continue;
    const isCovered = new Uint8Array(probes.length);
    for (const range of functions.flatMap((entry) => entry.ranges)) { // a range precedes those nested in it
      isCovered.fill(range.count > 0, findProbeIndex(probes, range.startOffset), findProbeIndex(probes, range.endOffset));
    }
    probes.forEach((probe, index) => isCovered[index] && addLine(record.covered, probe));
  }
  appendFileSync(outputPath, JSON.stringify(record) + '\n');
}

// createLoadRecorder returns a hook whose first call records what loading the tests ran.
function createLoadRecorder() {
  let isRecorded = false;
  return () => {
    if (!isRecorded) writeRecord();
    isRecorded = true;
  };
}

// observeModules calls observer with the global object of each module that is evaluated through node:vm.
function observeModules(observer) {
  const wrapMethod = (owner, name, getGlobal) => {
    const original = owner[name];
    owner[name] = function (...parameters) {
      observer(getGlobal(parameters) ?? {});
      return original.apply(this, parameters);
    };
  };
  wrapMethod(vm, 'runInThisContext', () => globalThis);
  wrapMethod(vm, 'compileFunction', (parameters) => parameters[2]?.parsingContext);
  wrapMethod(vm.Script.prototype, 'runInContext', (parameters) => parameters[0]);
}

const hookedObjects = new WeakSet();

// Jest and Vitest end their workers without an exit event, and their hooks cannot be added from the command line.
function hookJest(global) {
  if (!global.afterEach || !global.expect?.getState || hookedObjects.has(global)) return;
  hookedObjects.add(global);
  global.afterAll(() => writeRecord());
  if (config.isPerTest) {
    global.beforeEach(createLoadRecorder());
    global.afterEach(() => writeRecord(global.expect.getState().currentTestName));
  }
}

function hookVitest({ __vitest_worker__: state }) {
  if (!state || hookedObjects.has(state)) return;
  hookedObjects.add(state);
  const recordLoad = createLoadRecorder();
  let current = state.current;
  Object.defineProperty(state, 'current', {
    get: () => current,
    set(task) {
      if (task?.type === 'test') recordLoad();
      if (current?.type === 'test' && current !== task && current.mode === 'run') writeRecord(current.name, current.result?.state === 'fail');
      current = task;
    },
  });
}

try {
  session.connect();
} catch {
  return; // the parent process of node --test has no inspector, and runs no test
}
callInspector('Profiler.enable');
callInspector('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
process.on('exit', () => writeRecord());

if (config.framework === 'jest') {
  observeModules(hookJest);
} else if (config.framework === 'vitest') {
  observeModules(hookVitest);
} else if (config.isPerTest && config.framework === 'mocha') {
  exports.mochaHooks = {
    beforeAll: createLoadRecorder(),
    afterEach() { writeRecord(this.currentTest.fullTitle(), this.currentTest.state === 'failed'); },
  };
} else if (config.isPerTest && process.env.NODE_TEST_CONTEXT && !process.env.MINICLAUDE_TEST_PROCESS) {
  process.env.MINICLAUDE_TEST_PROCESS = '1'; // the processes that a test starts are not test files
  const { beforeEach, afterEach } = require('node:test');
  beforeEach(createLoadRecorder());
  afterEach((test) => writeRecord(test.name));
}
