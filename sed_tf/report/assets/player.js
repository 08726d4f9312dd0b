// Loading an excerpt when it is wanted, and playing parts of it.
const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

async function unpack(base64) {
  const stream = new Blob([bytes(base64)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Each excerpt's script calls this.
function excerptLoaded(content) {
  document.currentScript.content = content;
}

async function loadExcerpt(entry) {
  const script = html("script", { src: `excerpts/${entry.key}.js` });
  await new Promise((done) => document.head.append(fill(script, { onload: done, onerror: done })));
  script.remove();
  const { content } = script;
  content.shades = await unpack(content.shades);
  for (const lane of content.lanes) {
    lane.probabilities &&= await unpack(lane.probabilities);
    lane.marks = lane.marks.map(([start, stop, kind, probability, edge]) =>
      ({ start, stop, kind, probability, edge, lane }));
  }
  return { ...entry, ...content };
}

const player = {
  context: null,
  node: null,
  turn: 0, // Decoding takes a moment, and a later wish wins.
  changed() {},

  // `speed` is the share of real time.
  async play(excerpt, start, stop, speed) {
    this.stop();
    const { sound } = excerpt, turn = this.turn;
    if (!sound) return;
    const context = (this.context ??= new AudioContext());
    const buffer = await (sound.buffer ??= context.decodeAudioData(bytes(sound.mp3).buffer));
    if (turn !== this.turn) return;
    context.resume();
    const node = new AudioBufferSourceNode(context, { buffer, playbackRate: speed * sound.slowed });
    const seconds = DATA.hop * sound.slowed, began = context.currentTime;
    node.connect(context.destination);
    node.onended = () => node === this.node && this.stop();
    node.start(0, start * seconds, (stop - start) * seconds);
    this.node = node;
    this.frame = () => start + ((context.currentTime - began) * speed) / DATA.hop;
    this.changed();
  },

  stop() {
    this.turn++;
    this.node?.stop();
    this.node = null;
    this.changed();
  },
};
