// The spectrogram's tiles, one a chunk. They are grey, and become the transparency of the theme's colour.

const TILES_KEPT = 40;

class Spectrogram {
  #tiles = new Map();

  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  /** Draw the tiles from `start` to `stop` that have loaded, and ask for the others. */
  draw(pen, start, stop, xOf, top, height) {
    const last = Math.min(Math.floor(stop / CHUNK_SECONDS), chunkElements.length - 1);
    for (let index = Math.floor(start / CHUNK_SECONDS); index <= last; index++) {
      const { full, narrow } = this.#tile(index);
      const [left, right] = [index, index + 1].map((each) => Math.round(xOf(each * CHUNK_SECONDS)));
      if (full) pen.drawImage(right - left > 2 * narrow.width ? full : narrow, left, top, right - left, height);
    }
    if (last + 1 < chunkElements.length) this.#tile(last + 1);
  }

  #tile(index) {
    return remembered(this.#tiles, TILES_KEPT, `${index} ${colours.sound}`, () => {
      const [tile, colour] = [{}, colours.sound];
      const image = element("img", { src: `data:image/jpeg;base64,${chunk(index).image}` });
      image.onload = () => {
        tile.full = tinted(image, colour);
        tile.narrow = narrowed(tile.full);
        this.onLoad();
      };
      return tile;
    });
  }
}

/** A copy for wide views, which would be slow to shrink well at every frame. */
function narrowed(canvas) {
  const [width, height] = [Math.round(canvas.width / 6), canvas.height];
  const pen = element("canvas", { width, height }).getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.drawImage(canvas, 0, 0, width, height);
  return pen.canvas;
}

function tinted(image, colour) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const pen = element("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  pen.drawImage(image, 0, 0);
  const picture = pen.getImageData(0, 0, width, height);
  const [red, green, blue] = new Uint8Array(Uint32Array.of(pixelOf(colour)).buffer);
  const pixels = picture.data;
  for (let at = 0; at < pixels.length; at += 4) {
    pixels[at + 3] = pixels[at];
    pixels[at] = red;
    pixels[at + 1] = green;
    pixels[at + 2] = blue;
  }
  pen.putImageData(picture, 0, 0);
  return pen.canvas;
}
