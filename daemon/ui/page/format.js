// Numbers, shapes and untrusted text, as a reader wants them.

const NOTHING = "–";
const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const escape = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

// Control characters would be invisible, and those that set the direction could disguise their neighbours.
export const visible = (text) => text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, escape);

// JSON in printable ASCII, which survives any terminal and editor.
export const asciiJson = (value) => JSON.stringify(value).replace(/[^ -~]/g, escape);

export const count = (number) => whole.format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const rate = (number) => (Number.isFinite(number) ? rough.format(number) : NOTHING);

export function duration(us) {
  if (!Number.isFinite(us)) return NOTHING;
  if (us < 999.5) return `${rough.format(us)} µs`;
  return us < 999500 ? `${rough.format(us / 1e3)} ms` : `${rough.format(us / 1e6)} s`;
}

export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(number, 1)) / 10));

  return `${rough.format(number / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function age(seconds) {
  const [size, unit] =
    [
      [86400, "day"],
      [3600, "hour"],
      [60, "minute"],
    ].find(([each]) => seconds >= each) ?? [];

  return size ? counted(Math.floor(seconds / size), unit) : "under a minute";
}

export const shape = (dims) => dims.map((dim) => (dim < 0 ? "?" : dim)).join("×") || "scalar";

// As `hotshape inspect` shows it: a dynamic dim by its name and its bounds.
export function declaredShape({ shape: dims, axes, bounds, ranges }) {
  if (axes.length < dims.length) return "any rank";

  const dynamic = (axis) => {
    const least = ranges?.[axis][0];
    const most = bounds?.[axis] ?? ranges?.[axis][1] ?? null;
    const name = axes[axis] ?? (most !== null && !least ? "" : "?");

    return `${least ? `${least}≤` : ""}${name}${most === null ? "" : `≤${most}`}`;
  };

  return `[${dims.map((dim, axis) => (dim < 0 ? dynamic(axis) : dim)).join(", ")}]`;
}
