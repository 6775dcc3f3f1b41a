// Runs models on onnxruntime-web for replay.py. It reads a list of jobs, and writes a line of JSON for each.
const fs = require("node:fs");
const ort = require("onnxruntime-web");

const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

function decoded({ dtype, shape, data }) {
  const bytes = new Uint8Array(Buffer.from(data, "base64"));
  return new ort.Tensor(dtype, new ARRAYS[dtype](bytes.buffer), shape);
}

function encoded({ type, dims, data }) {
  return { dtype: type, shape: dims, data: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64") };
}

async function answer({ path, feeds }) {
  const session = await ort.InferenceSession.create(fs.readFileSync(path), { logSeverityLevel: 4 });
  const runs = [];
  for (const feed of feeds) {
    const results = await session.run(Object.fromEntries(Object.entries(feed).map(([k, v]) => [k, decoded(v)])));
    runs.push(session.outputNames.map((name) => encoded(results[name])));
  }
  await session.release();
  return runs;
}

async function main() {
  ort.env.wasm.numThreads = 1;
  for (const job of JSON.parse(fs.readFileSync(0, "utf8"))) {
    console.log(JSON.stringify(await answer(job).catch(String)));
  }
}

main();
