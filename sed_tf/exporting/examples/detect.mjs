// Prints the events in raw float32 mono samples at the model's rate.
//
// npm install onnxruntime-web && node detect.mjs test_vector.f32
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

const LEVELS = 16384;

// `probabilities` holds the frames one after another, each with a value for every class.
function decode(probabilities, duration, { class_names: names, rules, hop_seconds: hop }) {
  const frames = probabilities.length / names.length;
  const events = rules.flatMap((rule, column) => {
    const within = (frame) => Math.min(Math.max(frame, 0), frames - 1);
    const at = (frame) => Math.floor(probabilities[within(frame) * names.length + column] * LEVELS);
    const level = Math.ceil(rule.threshold * LEVELS);
    const vote = (frame) => (rule.median ? 2 * (at(frame) >= level) : at(frame));
    const width = rule.smooth_frames;
    const runs = [];
    for (let frame = 0; frame < frames; frame++) {
      let sum = 0;
      for (let i = 0; i < width; i++) sum += vote(frame - Math.floor(width / 2) + i);
      if (sum < width * (rule.median ? 1 : level)) continue;
      if (!runs.length || frame - runs.at(-1).stop >= rule.min_gap_frames) {
        runs.push({ start: frame, total: 0, count: 0 });
      }
      const run = runs.at(-1);
      Object.assign(run, { stop: frame + 1, total: run.total + at(frame), count: run.count + 1 });
    }
    return runs
      .filter(({ start, stop }) => stop - start >= rule.min_event_frames)
      .map(({ start, stop, total, count }) => ({
        onset: start * hop,
        offset: Math.min(stop * hop, duration),
        label: names[column],
        confidence: total / count / LEVELS,
      }));
  });
  return events.sort((a, b) => a.onset - b.onset || a.offset - b.offset);
}

const beside = (name) => readFileSync(new URL(name, import.meta.url));
const settings = JSON.parse(beside("settings.json"));
const session = await ort.InferenceSession.create(beside("waveform.onnx"));
const samples = new Float32Array(new Uint8Array(readFileSync(process.argv[2])).buffer);
const waveform = new ort.Tensor("float32", samples, [samples.length]);
const { probabilities } = await session.run({ waveform });
const seconds = samples.length / settings.front_end.sample_rate;
for (const { onset, offset, label, confidence } of decode(probabilities.data, seconds, settings)) {
  console.log([onset.toFixed(6), offset.toFixed(6), label, confidence.toFixed(3)].join("\t"));
}
