// Unpacking an excerpt, and playing parts of it. Times are seconds in the recording.
function bytes(base64) {
  const text = atob(base64), values = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) values[i] = text.charCodeAt(i);
  return values;
}

export async function inflate(base64) {
  const stream = new Blob([bytes(base64)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export const player = {
  context: null,
  node: null,
  turn: 0, // Decoding takes a moment, and a later request wins.
  onchange() {},

  // `speed` is the share of real time.
  async play(excerpt, start, end, speed) {
    this.stop();
    const { sound } = excerpt, turn = this.turn;
    if (!sound) return;
    const context = (this.context ??= new AudioContext());
    const buffer = await (sound.buffer ??= context.decodeAudioData(bytes(sound.file).buffer));
    if (turn !== this.turn) return;
    context.resume();
    const node = new AudioBufferSourceNode(context, { buffer, playbackRate: speed * sound.slowed });
    const began = context.currentTime;
    node.connect(context.destination);
    node.onended = () => node === this.node && this.stop();
    node.start(0, (start - excerpt.start) * sound.slowed, (end - start) * sound.slowed);
    this.node = node;
    this.time = () => start + (context.currentTime - began) * speed;
    this.onchange();
  },

  stop() {
    this.turn++;
    this.node?.stop();
    this.node = null;
    this.onchange();
  },
};
