// Places a graph in columns. An edge that skips a column gets a lane of its own there, between the cards.

const [CARD_GAP, LANE_GAP, BETWEEN] = [12, 7, 10];
const SWEEPS = 8;

// `nodes` have an id, a column, a height and the ids of their inputs, which lie in earlier columns.
// Gives the top of each node, and for each edge its height in every column from its start to its end.
export function layOut(nodes) {
  const { columns, cards, edges } = withLanes(nodes);
  reduceCrossings(columns);
  straighten(columns);
  const slots = columns.flat();
  const top = Math.min(...slots.map((slot) => slot.y - slot.height / 2));
  return {
    height: Math.max(0, ...slots.map((slot) => slot.y + slot.height / 2 - top)),
    tops: new Map([...cards].map(([id, slot]) => [id, slot.y - slot.height / 2 - top])),
    edges: edges.map(({ from, to, way }) => ({ from, to, column: way[0].column, ys: way.map(({ y }) => y - top) })),
  };
}

// The edges that leave one node share their lanes.
function withLanes(nodes) {
  const columns = [];
  const addSlot = (column, height) => {
    const slot = { column, height, y: 0, before: new Set(), after: new Set(), lanes: [] };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  const cards = new Map(nodes.map(({ id, column, height }) => [id, addSlot(column, height)]));
  const edges = nodes.flatMap(({ id, inputs }) =>
    inputs.map((from) => {
      const [start, end] = [cards.get(from), cards.get(id)];
      const skipped = end.column - start.column - 1;
      while (start.lanes.length < skipped) start.lanes.push(addSlot(start.column + start.lanes.length + 1, 0));
      const way = [start, ...start.lanes.slice(0, skipped), end];
      way.slice(1).forEach((slot, place) => {
        slot.before.add(way[place]);
        way[place].after.add(slot);
      });
      return { from, to: id, way };
    }),
  );
  return { columns, cards, edges };
}

// Left to right and back, and last of all to the right, each time with the side that has just been settled.
function sweep(columns, settle) {
  for (let round = 0; round <= SWEEPS; round++) {
    const [order, side] = round % 2 ? [columns.toReversed(), "after"] : [columns, "before"];
    for (const column of order) settle(column, side);
  }
}

const mean = (slots, otherwise) => (slots.size ? [...slots].reduce((sum, { y }) => sum + y, 0) / slots.size : otherwise);

// Sorts each column by where its neighbours are.
function reduceCrossings(columns) {
  const spread = (column) => column.forEach((slot, place) => (slot.y = (place + 0.5) / column.length));
  columns.forEach(spread);
  sweep(columns, (column, side) => {
    for (const slot of column) slot.y = mean(slot[side], slot.y);
    spread(column.sort((a, b) => a.y - b.y));
  });
}

// Moves each slot as near to its neighbours as the order allows. The tallest column bounds the others.
function straighten(columns) {
  const extent = (column) => packed(column).at(-1) + column.at(-1).height / 2;
  const height = Math.max(...columns.map(extent));
  for (const column of columns) packed(column).forEach((y, place) => (column[place].y = y));
  sweep(columns, (column, side) => {
    const [least, room] = [packed(column), height - extent(column)];
    const shifts = ascending(column.map((slot, place) => mean(slot[side], slot.y) - least[place]));
    column.forEach((slot, place) => (slot.y = least[place] + Math.min(Math.max(shifts[place], 0), room)));
  });
}

// The middle of each slot, if they stand as close as they may.
function packed(column) {
  let bottom = 0;
  return column.map(({ height }, place) => {
    const above = column[place - 1];
    if (above) bottom += above.height && height ? CARD_GAP : above.height || height ? BETWEEN : LANE_GAP;
    bottom += height;
    return bottom - height / 2;
  });
}

// The nearest sequence that never falls, by pooling adjacent violators.
function ascending(values) {
  const pools = [];
  for (const value of values) {
    const pool = { sum: value, size: 1 };
    while (pools.length && pools.at(-1).sum / pools.at(-1).size > pool.sum / pool.size) {
      const { sum, size } = pools.pop();
      Object.assign(pool, { sum: pool.sum + sum, size: pool.size + size });
    }
    pools.push(pool);
  }
  return pools.flatMap(({ sum, size }) => Array(size).fill(sum / size));
}
