// The spectrogram's tiles, one a reel. They are grey, and become the transparency of the theme's colour.

const TILES_KEPT = 40;

class Spectrogram {
  #tiles = new Map();

  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  /** Draw the tiles from `start` to `stop` that have loaded, and ask for the others. */
  draw(pen, start, stop, xOf, top, height) {
    const last = Math.min(Math.floor(stop / REEL_SECONDS), reelElements.length - 1);
    for (let index = Math.floor(start / REEL_SECONDS); index <= last; index++) {
      const { canvas } = this.#tile(index);
      const [left, right] = [index, index + 1].map((each) => Math.round(xOf(each * REEL_SECONDS)));
      if (canvas) pen.drawImage(canvas, left, top, right - left, height);
    }
    if (last + 1 < reelElements.length) this.#tile(last + 1);
  }

  #tile(index) {
    return remembered(this.#tiles, TILES_KEPT, `${index} ${colours.sound}`, () => {
      const [tile, colour] = [{}, colours.sound];
      const image = element("img", { src: `data:image/jpeg;base64,${reel(index).image}` });
      image.onload = () => {
        tile.canvas = tinted(image, colour);
        this.onLoad();
      };
      return tile;
    });
  }
}

function tinted(image, colour) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const pen = element("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  pen.drawImage(image, 0, 0);
  const picture = pen.getImageData(0, 0, width, height);
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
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
