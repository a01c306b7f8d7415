// The page's picture: it loads at the sharpness that its size needs, zooms and pans.

const ZOOM = { least: 0.4, most: 6, step: 1.25, doubleClick: 2.5 };
const DRAG_PIXELS = 4;
const canvas = document.querySelector(".canvas");
const sheet = canvas.querySelector(".sheet");
const image = sheet.querySelector("img");
const sides = sheet.dataset.sides.split(" ").map(Number);
let zoom = 1;
let side = 0; // the largest that was asked for
let loading = Promise.resolve();

function sharpen() {
  const needed = Math.max(sheet.clientWidth, sheet.clientHeight) * devicePixelRatio;
  const enough = sides.find((each) => each >= needed) ?? sides.at(-1);
  if (enough > side) {
    side = enough;
    loading = loading.then(() => enough === side && load(enough));
  }
}

async function load(pixels) {
  const response = await fetch(`${sheet.dataset.picture}&side=${pixels}`).catch(() => null);
  if (!response?.ok) {
    const hasReason = response && !response.headers.get("Content-Type").includes("html");
    return explain(hasReason ? await response.text() : "the viewer does not answer; reload");
  }
  const old = image.src;
  image.src = URL.createObjectURL(await response.blob());
  await image.decode();
  URL.revokeObjectURL(old);
  sheet.classList.add("loaded");
}

function explain(reason) {
  if (image.src) return; // the smaller picture stays
  const note = canvas.querySelector(".absent");
  note.querySelector("p").textContent = reason[0].toUpperCase() + reason.slice(1);
  note.hidden = false;
  sheet.hidden = document.querySelector(".zoom").hidden = true;
}

/** The point under the pointer stays where it is, or else the one in the middle. */
function zoomTo(wanted, pointer) {
  const frame = canvas.getBoundingClientRect();
  const x = pointer?.clientX ?? frame.x + frame.width / 2;
  const y = pointer?.clientY ?? frame.y + frame.height / 2;
  const before = sheet.getBoundingClientRect();
  zoom = Math.min(Math.max(wanted, ZOOM.least), ZOOM.most);
  sheet.style.setProperty("--zoom", zoom);
  const after = sheet.getBoundingClientRect();
  const growth = after.width / before.width;
  canvas.scrollBy(after.x + (x - before.x) * growth - x, after.y + (y - before.y) * growth - y);
  document.getElementById("zoom-fit").textContent = `${Math.round(zoom * 100)}%`;
  sessionStorage.setItem("zoom", zoom);
  sharpen();
}

function dragToPan(down) {
  if (down.pointerType !== "mouse" || down.button) return;
  const [left, top] = [canvas.scrollLeft, canvas.scrollTop];
  sheet.onpointermove = (move) => {
    const [dx, dy] = [move.clientX - down.clientX, move.clientY - down.clientY];
    if (!move.buttons || Math.hypot(dx, dy) < DRAG_PIXELS) return;
    sheet.setPointerCapture(move.pointerId); // so that the click at its end chooses no box
    canvas.scrollTo(left - dx, top - dy);
  };
}

document.getElementById("zoom-in").onclick = () => zoomTo(zoom * ZOOM.step);
document.getElementById("zoom-out").onclick = () => zoomTo(zoom / ZOOM.step);
document.getElementById("zoom-fit").onclick = () => zoomTo(1);
sheet.ondblclick = (event) => zoomTo(zoom > 1 ? 1 : ZOOM.doubleClick, event);
sheet.onpointerdown = dragToPan;
canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // a pinch on a touchpad comes with Ctrl
  event.preventDefault();
  zoomTo(zoom * ZOOM.step ** Math.max(-1, Math.min(-event.deltaY / 20, 1)), event);
};
addEventListener("resize", sharpen);
sheet.style.setProperty("--shape", sheet.dataset.shape ?? "");
zoomTo(Number(sessionStorage.getItem("zoom")) || 1);
canvas.scrollTop = 0;

export const pictureLoaded = loading;
