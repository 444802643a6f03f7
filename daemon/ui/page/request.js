// A v2 inference request: what to put in it, its body, and the curl command that sends the same.
//
// Values stay text from the form to the wire and back, since JavaScript's numbers cannot hold every INT64.

import { asciiJson, bytes } from "./format.js";

const VALUE = /^(-?(\d+(\.\d+)?([eE][+-]?\d+)?|Infinity)|NaN|true|false)$/;
const STRING = /"(?:[^"\\]|\\.)*"/g;
const LONGEST_INLINE_BODY = 1000;
const LONGEST_ARGUMENT = 100_000; // Linux allows 128 KiB
const MOST_VALUES_SHOWN = 16;

// Small and positive, so that Log and Sqrt stay finite and indices in range. Seven values do not fall into
// step with the usual sizes of a row. `sample` is the text of a category that the model knows.
export function usualValues({ name, datatype, sample }, dims) {
  if (datatype === "BYTES") return JSON.stringify(sample ?? "text");
  if (sample) return sample;
  if (datatype === "BOOL") return "true";
  if (/mask/i.test(name)) return "1";
  if (/^(FP|BF)/.test(datatype)) return "0.5, 0.1, 0.9, 0.3, 0.7, 0.2, 0.6";
  if (datatype === "UINT8" && dims.length > 2) return "128, 26, 230, 77, 179, 51, 153";
  // These pick from tables that may have only one row.
  return /type|segment|pos|ind(ex|ices)|idx|speaker|^sid$|label/i.test(name) ? "0" : "1";
}

// Whether the server's own value for the input is sure to suit the shapes of the rest.
export function canBeLeftOut(input, inputs) {
  const given = inputs.filter((each) => !each.optional).flatMap((each) => each.axes);
  const isImplied = (dim, axis) => dim >= 0 || (input.axes[axis] && given.includes(input.axes[axis]));

  return Boolean(input.optional) && input.shape.every(isImplied);
}

const wordsOf = (text, separators) => text.split(separators).filter(Boolean);

function readShape(text) {
  const words = text.trim() === "scalar" ? [] : wordsOf(text, /[\s,x×[\]]+/);

  if (!words.every((word) => /^\d{1,15}$/.test(word)))
    throw new Error("a shape is whole numbers, such as 1x3x224");
  return words.map(Number);
}

function readValues(text) {
  const values = wordsOf(text, /[\s,[\]]+/);
  const wrong = values.find((value) => !VALUE.test(value));

  if (wrong !== undefined) throw new Error(`"${wrong.slice(0, 40)}" is not a number, true or false`);
  return values;
}

function readStrings(text) {
  const strings = text.match(STRING) ?? [];

  if (/[^\s,[\]]/.test(text.replace(STRING, ""))) throw new Error('strings go in double quotes, as in "Oslo"');
  return strings.map((string) => asciiJson(JSON.parse(string)));
}

// The values, repeated or cut to fit.
function dataPieces(values, size) {
  if (size === 0) return [];
  if (values.length === 0) throw new Error("it needs at least one value");
  if (size <= values.length) return [{ text: values.slice(0, size).join(), times: 1 }];
  return [
    { text: values.join(), times: 1 },
    { text: `,${values.join()}`, times: Math.floor(size / values.length) - 1 },
    { text: ["", ...values.slice(0, size % values.length)].join(), times: 1 },
  ];
}

function inputPieces({ input, shape, values }, isFirst) {
  try {
    const dims = readShape(shape);
    const head = `{"name":${asciiJson(input.name)},"datatype":"${input.datatype}","shape":[${dims}],"data":[`;
    const size = dims.reduce((product, dim) => product * dim, 1);

    return [
      { text: isFirst ? head : `,${head}`, times: 1 },
      ...dataPieces((input.datatype === "BYTES" ? readStrings : readValues)(values), size),
      { text: "]}", times: 1 },
    ];
  } catch (error) {
    throw new Error(`Input "${input.name}": ${error.message}.`);
  }
}

const lengthOf = (pieces) => pieces.reduce((total, { text, times }) => total + text.length * times, 0);

// A body is a list of pieces, each some ASCII `text` and the `times` that it is repeated, so that a large one
// costs nothing until it is sent. Throws an Error that says what is wrong with the fields.
export function bodyOf(fields, mostBytes) {
  const given = fields.filter(({ input, values }) => !input.optional || values.trim());
  const inputs = given.flatMap((field, i) => inputPieces(field, i === 0));
  const pieces = [{ text: '{"inputs":[', times: 1 }, ...inputs, { text: "]}", times: 1 }];

  if (lengthOf(pieces) > mostBytes)
    throw new Error(
      `The body would be ${bytes(lengthOf(pieces))}, and the server takes ${bytes(mostBytes)} at most.`,
    );
  return pieces;
}

export const textsOf = (pieces) => pieces.map(({ text, times }) => text.repeat(times));

// For any POSIX shell.
const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

// Commands that print the body. `yes` puts newlines into it, which JSON ignores.
function printersOf(pieces) {
  const commands = [];
  let plain = "";

  for (const { text, times } of pieces) {
    if (text.length * times <= 80 || times === 1 || text.length > LONGEST_ARGUMENT) {
      plain += text.repeat(times);
    } else {
      commands.push(`printf %s ${quote(plain)}`, `yes ${quote(text)} | head -n ${times}`);
      plain = "";
    }
  }
  return [...commands, `printf %s ${quote(plain)}`];
}

// The key is left to a variable, so that it is in no screenshot and no shell's history.
const curl = (url, needsKey, ...options) =>
  [
    `curl ${/[[\]{}]/.test(url) ? "--globoff " : ""}${quote(url)}`,
    ...(needsKey ? ['-H "Authorization: Bearer $HOTSHAPE_KEY"'] : []),
    ...options,
  ].join(" \\\n  ");

export const curlOfFile = (url, file, needsKey) => curl(url, needsKey, `--data-binary @${file}`);

export function curlOf(url, pieces, needsKey) {
  const command = (body) => curl(url, needsKey, "-H 'Content-Type: application/json'", `--data-binary ${body}`);

  if (lengthOf(pieces) <= LONGEST_INLINE_BODY) return command(quote(textsOf(pieces).join("")));
  return `{\n  ${printersOf(pieces).join("\n  ")}\n} | ${command("@-")}`;
}

function endOfStrings(text, start) {
  const next = new RegExp(`${STRING.source},?`, "y");
  let end = (next.lastIndex = start);

  while (next.test(text)) end = next.lastIndex;
  return end;
}

// The answer, with each output's `data` as its first values in text. JSON.parse would refuse NaN, round large
// integers and spend seconds on the rest. No string can hold the key's quotes unescaped.
export function readAnswer(text) {
  const KEY = '"data":[';
  let abridged = "";
  let done = 0;

  for (let at; (at = text.indexOf(KEY, done)) >= 0; ) {
    const start = at + KEY.length;
    const holdsStrings = text[start] === '"';
    const end = holdsStrings ? endOfStrings(text, start) : text.indexOf("]", start);

    if (end < 0) break;

    const list = text.slice(start, end);
    const values = (holdsStrings ? list.match(STRING) : list.split(",", MOST_VALUES_SHOWN + 1)).slice(
      0,
      MOST_VALUES_SHOWN + 1,
    );

    abridged += `${text.slice(done, at)}"data":`;
    abridged += JSON.stringify(values.map((value, i) => (i < MOST_VALUES_SHOWN ? value : "…")).join(", "));
    done = end + 1;
  }
  return JSON.parse(abridged + text.slice(done));
}
