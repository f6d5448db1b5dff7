// Draws the answer of GET /graph, from events on the left to rules on the right.

import { svg } from "../dom.js";

const [CHARACTER, PADDING, HEIGHT, ROW, GAP] = [7.3, 10, 26, 36, 44];

export function graph({ nodes }) {
  const [boxes, roots] = [[], []];
  for (const { id, label, operands, rules, uses } of nodes) {
    const inputs = operands.map((operand) => boxes[operand - 1]);
    boxes.push({ label: `#${id} ${label}`, inputs, users: uses });
    roots.push(...rules.map((rule) => ({ label: rule, inputs: [boxes.at(-1)], isRule: true })));
  }
  const all = [...boxes, ...roots];
  const { width, height } = layOut(roots);
  return svg("svg", { width, height, role: "img", "aria-label": "The rules' parse graph" },
    all.map((box) => box.inputs.map((input) => edge(input, box))), all.map(shape));
}

/** A box goes one column to the right of its inputs, and level with them where there is room. */
function layOut(roots) {
  const columns = [];
  const visit = (box) => {
    if (box.column != null) return;
    box.inputs.forEach(visit);
    box.column = Math.max(-1, ...box.inputs.map((input) => input.column)) + 1;
    box.width = [...box.label].length * CHARACTER + 2 * PADDING;
    (columns[box.column] ??= []).push(box);
  };
  roots.forEach(visit);
  let [x, height] = [1, 0];
  for (const column of columns) {
    for (const box of column) {
      box.y = box.inputs.reduce((sum, input) => sum + input.y / box.inputs.length, 0);
    }
    let free = 1;
    for (const box of column.sort((a, b) => a.y - b.y)) {
      Object.assign(box, { x, y: Math.max(box.y, free) });
      free = box.y + ROW;
    }
    x += Math.max(0, ...column.map((box) => box.width)) + GAP;
    height = Math.max(height, free);
  }
  return { width: Math.max(0, x - GAP + 2), height };
}

function edge(from, to) {
  const [x1, y1, y2] = [from.x + from.width, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  const [bend, middle] = [to.x - GAP, to.x - GAP / 2];
  return svg("path", { d: `M${x1},${y1} H${bend} C${middle},${y1} ${middle},${y2} ${to.x},${y2}` });
}

function shape(box) {
  return svg("g", { class: box.isRule ? "rule" : box.users > 1 ? "shared" : "" },
    box.users > 1 && svg("title", {}, `Worked out once, and used ${box.users} times`),
    svg("rect", { x: box.x, y: box.y, width: box.width, height: HEIGHT, rx: 5 }),
    svg("text", { x: box.x + PADDING, y: box.y + HEIGHT / 2 }, box.label));
}
