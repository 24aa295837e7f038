// The page's building blocks: elements, numbers as text, charts over time and sortable tables.
// Traced text only ever becomes a text node or a title.
const data = JSON.parse(document.getElementById("data").textContent);

function fill(node, attributes, children) {
	for (const [name, value] of Object.entries(attributes))
		node.setAttribute(name, value);
	node.append(...children.flat(Infinity).filter(child => child));
	return node;
}

// `what` is a tag and its classes, as in "td.number". Children that are false or empty are left out.
function html(what, ...children) {
	const [tag, ...classes] = what.split(".");
	const attributes = children[0]?.constructor === Object ? children.shift() : {};

	return fill(document.createElement(tag),
		classes.length ? { class: classes.join(" "), ...attributes } : attributes, children);
}

function svg(tag, attributes, ...children) {
	return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const number = value => value.toLocaleString("en-US");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = share => share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
const rounded = value => number(Number(value.toPrecision(3)));
const rate = hits => hits.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 }) + "/s";

function duration(ns) {
	const units = [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
	const [size, unit] = units.find(([size]) => ns >= (size > 1e9 ? 2 * size : size)) ?? [1, "ns"];

	return `${rounded(ns / size)} ${unit}`;
}

// The wall clock, in UTC, so that all readers of a page see the same.
function clock(ns, withMilliseconds = true) {
	const text = new Date(data.start_unix_ms + ns / 1e6).toJSON() ?? "";

	return text.slice(11, withMilliseconds ? 23 : 19);
}

// All charts have this width and these margins, so that their columns line up.
const CHART = { width: 1200, left: 64, right: 8, top: 6, bottom: 22 };
const COLUMN_COUNT = data.hits.length;
const COLUMN_PIXELS = (CHART.width - CHART.left - CHART.right) / COLUMN_COUNT;
const columnX = column => CHART.left + column * COLUMN_PIXELS;
const perSecond = hits => hits * 1e9 / data.step;
const boxPath = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;
const tip = document.body.appendChild(html("div.tip", { hidden: "" }));

function timeAxis(y) {
	const every = [1, 2, 5, 10, 20, 50].find(columns => COLUMN_COUNT / columns <= 12);

	return data.hits.map((_, column) => column % every === 0 && columnX(column) < CHART.width - 40 && [
		svg("path", { class: "tick", d: `M${columnX(column)} ${y}v4` }),
		svg("text", { x: columnX(column), y: y + 16, "text-anchor": "middle" },
			column ? duration(column * data.step) : "0"),
	]);
}

function gridLine(y, label) {
	return [svg("path", { class: "grid", d: `M${CHART.left} ${y}H${CHART.width - CHART.right}` }),
		svg("text", { x: CHART.left - 6, y: y + 4, "text-anchor": "end" }, label)];
}

// `describe` takes a column and a height within the plot, and gives the text for the pointer.
function timeChart(label, plotHeight, describe, ...marks) {
	const height = CHART.top + plotHeight + CHART.bottom;
	const chart = svg("svg", { class: "chart", viewBox: `0 0 ${CHART.width} ${height}`, role: "img", "aria-label": label },
		svg("g", { transform: `translate(0 ${CHART.top})` }, marks, timeAxis(plotHeight)));

	chart.onpointermove = event => {
		const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
		const column = Math.floor((point.x - CHART.left) / COLUMN_PIXELS);
		const text = column >= 0 && column < COLUMN_COUNT && describe(column, point.y - CHART.top);

		tip.hidden = !text;
		tip.textContent = `${clock(column * data.step)}  ${text}`;
		tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)}px`;
		tip.style.top = `${event.clientY + 16}px`;
	};
	chart.onpointerleave = () => tip.hidden = true;
	return chart;
}

// The recorder learns of a loss while it still writes earlier hits, so a loss is only marked.
function rateChart(hits, lost) {
	const height = 72, peak = perSecond(Math.max(1, ...hits));
	const power = 10 ** Math.floor(Math.log10(peak)), most = power * Math.ceil(peak / power);
	const bar = (count, column) => boxPath(columnX(column), height, 0.85 * COLUMN_PIXELS, -Math.max(height * perSecond(count) / most, 1));
	const mark = (_, column) => `M${columnX(column + 0.5)} 4l-5 -9h10z`;
	const draw = (name, counts, shape) => svg("path", { class: name, d: counts.map((count, column) => count ? shape(count, column) : "").join("") });

	return timeChart("hits per second", height,
		column => `${rate(perSecond(hits[column]))}${lost[column] ? `, and then ${number(lost[column])} lost` : ""}`,
		[0, 0.5, 1].map(share => gridLine(height * (1 - share), rate(share * most))),
		draw("hits", hits, bar), draw("lost", lost, mark));
}

function sparkline(hits) {
	const most = Math.max(1, ...hits);

	return svg("svg", { class: "sparkline", viewBox: `0 0 ${COLUMN_COUNT} 20`, preserveAspectRatio: "none" },
		svg("path", { class: "hits", d: hits.map((count, column) =>
			boxPath(column, 20, 1, count && -Math.max(20 * count / most, 1))).join("") }));
}

// From few spans to many.
const HEAT_COLOURS = ["#fdc980", "#fba65b", "#f37c45", "#de5242", "#b9304f", "#881d5a", "#4d1257"];

// Both the durations and the colours are on a logarithmic scale, so that one slow span shows.
function heatMap(rows) {
	if (!rows.length)
		return null;
	const top = rows.at(-1).row + 1, rowCount = Math.max(top - rows[0].row + 2, 8);
	const rowPixels = Math.min(170 / rowCount, 10), height = rowCount * rowPixels;
	const most = Math.max(...rows.map(row => Math.max(...row.counts)));
	const paths = HEAT_COLOURS.map(() => []);
	// There are two rows to each power of two.
	const yOf = ns => (top + 1 - 2 * Math.log2(ns)) * rowPixels;
	const marks = [];

	for (const { row, counts } of rows)
		counts.forEach((count, column) => count && paths[Math.round((paths.length - 1) * Math.log(count) / Math.log(most + 1))]
			.push(boxPath(columnX(column), (top - row) * rowPixels, COLUMN_PIXELS, rowPixels)));
	for (let power = 1; yOf(power) >= 0; power *= 10)
		for (const ns of rowCount > 14 ? [power] : [power, 2 * power, 5 * power])
			if (yOf(ns) >= 0 && yOf(ns) <= height)
				marks.push(gridLine(yOf(ns), duration(ns)));
	return [timeChart("a heat map of durations over time", height, (column, y) => {
		const row = rows.find(({ row }) => row === top - Math.floor(y / rowPixels));

		return row?.counts[column] > 0 && `${plural(row.counts[column], "span")} of ${duration(row.low)} to ${duration(row.high)}`;
	}, svg("path", { class: "plot", d: boxPath(CHART.left, 0, COLUMN_COUNT * COLUMN_PIXELS, height) }), marks,
	paths.map((boxes, i) => svg("path", { fill: HEAT_COLOURS[i], d: boxes.join(""), "shape-rendering": "crispEdges" }))),
	html("p.legend", `Spans by start and duration, in columns of ${duration(data.step)}: 1`,
		HEAT_COLOURS.map(colour => html("i", { style: `background:${colour}` })), number(most))];
}

// A column has a `name`, a `value` to sort by, and `show` for its cell. Text has `isText`.
function table(columns, rows, sortedBy, rowsAtFirst = 10) {
	const body = html("tbody"), more = html("button", { type: "button" });
	const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows" });
	const texts = columns.filter(column => column.isText);
	const headings = columns.map(column => html(column.isText ? "th.text" : "th", html("button", { type: "button" }, column.name)));
	let sorted = columns.find(column => column.name === sortedBy && !column.isText), ascends = false, showsAll = false;

	function compare(a, b) {
		const [left, right] = ascends ? [sorted.value(a), sorted.value(b)] : [sorted.value(b), sorted.value(a)];

		return sorted.isText ? left.localeCompare(right, "en", { numeric: true }) : left - right;
	}

	function cell(column, row) {
		const value = column.value(row);

		return column.isText ? html("td.text", { title: value }, html("span", value)) : html("td", column.show(value, row));
	}

	function draw() {
		const wanted = filter.value.toLowerCase();
		const found = rows.filter(row => !wanted || texts.some(text => text.value(row).toLowerCase().includes(wanted))).sort(compare);

		body.replaceChildren(...found.slice(0, showsAll ? Infinity : rowsAtFirst).map(row =>
			html("tr", columns.map(column => cell(column, row)))));
		headings.forEach((heading, i) => heading.ariaSort = columns[i] !== sorted ? "none" : ascends ? "ascending" : "descending");
		more.textContent = showsAll ? "Show fewer" : `Show all ${number(found.length)} rows`;
		more.hidden = found.length <= rowsAtFirst;
	}

	headings.forEach((heading, i) => heading.onclick = () => {
		ascends = columns[i] === sorted ? !ascends : columns[i].isText;
		sorted = columns[i];
		draw();
	});
	more.onclick = () => {
		showsAll = !showsAll;
		draw();
	};
	filter.oninput = draw;
	draw();
	return [html("div.scrolls", html("table", html("thead", html("tr", headings)), body)),
		rows.length > rowsAtFirst && html("p.controls", filter, more)];
}

const textColumn = (name, value) => ({ name, value, isText: true });
const countColumn = (name, value) => ({ name, value, show: number });
const timeColumn = (name, value) => ({ name, value, show: duration });
