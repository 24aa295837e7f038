// Lays out the page from what page_data.c has written. It follows flame.js and charts.js.
const CPU_COLOURS = new Map([["running", "#2f9e62"], ["runnable", "#d9a514"], ["sleeping", "#5b8fd6"]]);
const SPAN_COLOURS = ["#d9483b", "#8e55c9", "#14a0a5", "#e07b28", "#c94b9b", "#7d8f22", "#a0693c", "#5661d6"];
const spanNames = [...new Set([...data.spans.flatMap(span => span.parts), ...data.spans.map(span => span.name)])];

// A name has the same colour all over the page.
const colourOf = name => CPU_COLOURS.get(name) ?? SPAN_COLOURS[spanNames.indexOf(name) % SPAN_COLOURS.length] ?? "#8a93a0";
const note = (...text) => html("p.note", text);
const shareOf = (row, part) => row.total && row.parts[part].sum / row.total;
const isAmbiguous = span => data.spans.some(other => other !== span && other.name === span.name);
const partsOf = span => [...span.parts, ...span.has_cpu ? CPU_COLOURS.keys() : []];

// A C++ function's name can fill many lines. It loses its templates' arguments, and then its middle.
function brief(name, most = 40) {
	let text = name.startsWith("func:") ? name.replaceAll("\\", "") : name;

	for (let before; text.length > most && text !== before;)
		text = (before = text).replace(/<[^<>]*>/g, "");
	return html("span", { title: name }, text.length > most ? `${text.slice(0, most / 4)}…${text.slice(-3 * most / 4)}` : text);
}

function bar(share, colour, text) {
	return html("span.bar", { style: `--share:${Math.min(100 * share, 100)}%;--colour:${colour}` }, text);
}

// The innermost span that has most of the time, or else the state that the thread was mostly in.
function causeOf(span, row) {
	const most = partsOf(span).filter(part => shareOf(row, part) > 0.5);
	const inner = most.filter(part => span.parts.includes(part)).sort((a, b) => shareOf(row, a) - shareOf(row, b));

	return inner[0] ?? most[0];
}

function causeChip(span, row) {
	const cause = causeOf(span, row);

	return cause && html("span.chip", { style: `--colour:${colourOf(cause)}` }, `${percent(shareOf(row, cause))} `, brief(cause, 24));
}

function breakdown(span, row) {
	return html("div.breakdown", partsOf(span).filter(part => shareOf(row, part) >= 0.01).map(part => [
		html("span", brief(part), row.parts[part].count > 0 && html("small", ` ×${number(row.parts[part].count)}`)),
		bar(shareOf(row, part), colourOf(part)),
		html("span.amount", duration(row.parts[part].sum)),
	]));
}

const sections = [];

function section(title, subtitle, ...children) {
	const id = `part-${sections.length}`;

	sections.push({ id, title });
	return html("section", { id }, html("h2", brief(title, 100), subtitle && html("small", subtitle)), children);
}

// The rows with the most self time, so that a caller does not hide what it calls.
function overview(span) {
	const rows = span.rows.filter(row => row.self >= span.self / 50).sort((a, b) => b.self - a.self).slice(0, 4);
	const card = row => html("article",
		html("h3", html("span", html("b", percent(row.self / span.self)), " of time"), causeChip(span, row)),
		html("p.key", { title: row.key.join("  ") }, row.key.join("  ") || span.name),
		note(`${number(row.count)} × ${duration(row.total / row.count)}, at most ${duration(row.max)}`),
		breakdown(span, row));

	return span.self > 0 && rows.length > 0 && (span.keys.length > 0 || partsOf(span).length > 0) &&
		section("Where the time went", `${span.name}${span.keys.length ? ` by ${span.keys.join(", ")}` : ""}`,
			html("div.cards", rows.map(card)));
}

function rates() {
	const columns = [textColumn("probe", probe => probe.name), countColumn("hits", probe => sum(probe.hits)),
		{ name: "peak", value: probe => perSecond(Math.max(...probe.hits)), show: rate },
		{ name: "over time", value: probe => sum(probe.hits), show: (_, probe) => sparkline(probe.hits) }];
	const probes = html("details", data.spans.length ? {} : { open: "" },
		html("summary", `Each of ${plural(data.probe_count, "probe")}`), table(columns, data.probes, "hits", 20),
		data.probes.length < data.probe_count && note(`The table has the ${number(data.probes.length)} with the most hits.`));

	return section("Rates", "hits per second", rateChart(data.hits, data.lost), data.probes.length > 0 && probes);
}

function partColumn(part) {
	return { name: brief(part, 20), value: row => shareOf(row, part), show: (share, row) => share >= 0.005 &&
		html("span", { title: duration(row.parts[part].sum) }, bar(share, colourOf(part), percent(share))) };
}

function spanTable(span) {
	const timeIn = part => sum(span.rows.map(row => row.parts[part].sum));
	const matters = part => timeIn(part) >= span.total / 200 || span.rows.some(row => shareOf(row, part) >= 0.1);
	const small = partsOf(span).filter(part => timeIn(part) && !matters(part)), nests = span.self < span.total;
	const share = (name, all) => ({ name, value: row => row[name], show: ns => bar(all && ns / all, "#8a93a0", duration(ns)) });

	return [table([
		...span.keys.length ? span.keys.map((key, i) => textColumn(key, row => row.key[i])) : [textColumn("span", () => span.name)],
		countColumn("count", row => row.count), share("total", span.total), ...nests ? [share("self", span.self)] : [],
		timeColumn("mean", row => row.total / row.count), ...["p50", "p99", "max"].map(name => timeColumn(name, row => row[name])),
		...partsOf(span).filter(matters).map(partColumn),
	], span.rows, nests ? "self" : "total"),
	small.length > 0 && note("Too small for a column: ", small.map((part, i) => [i > 0 && ", ", brief(part), ` ${duration(timeIn(part))}`]), "."),
	span.rows.length < span.row_count &&
		note(`The table has the ${number(span.rows.length)} largest of ${number(span.row_count)} keys.`)];
}

// A line for each span, under the one that it starts in, with a bar on the root's time axis.
function flow(root) {
	const open = [root], end = span => span.start + span.total;
	const line = (span, depth) => {
		const text = `${span.args} ${span.end}`, start = (span.start - root.start) / root.total;

		return [html("span.label", { style: `padding-left:${Math.min(depth, 20)}em`, title: text }, html("b", brief(span.name)), ` ${text}`),
			html("span.track", html("i", { style: `left:${100 * start}%;width:${100 * span.total / root.total}%;background:${colourOf(span.name)}` })),
			html("span.amount", duration(span.total))];
	};
	const lines = root.inner.sort((a, b) => a.start - b.start || b.total - a.total).map(span => {
		while (open.length > 1 && span.start >= end(open.at(-1)))
			open.pop();
		return line(span, open.push(span) - 1);
	});

	return [html("div.flow", line(root, 0), lines), root.inner_count > lines.length &&
		note(`${plural(root.inner_count - lines.length, "shorter span")} within it ${root.inner_count - lines.length > 1 ? "are" : "is"} not shown.`)];
}

function slowest(span, opensFirst) {
	return span.slowest.map((root, i) => html("details.slow", opensFirst && !i ? { open: "" } : {},
		html("summary", html("b.amount", duration(root.total)), html("span.when", clock(root.start)),
			html("span.label", root.args || span.name), causeChip(span, root)),
		html("p.key", `${root.args} ${root.end}`),
		note(`${root.comm}, pid ${root.pid}, thread ${root.tid}`), breakdown(span, root), root.inner_count > 0 && flow(root)));
}

function command(span) {
	const quote = word => /^[\w.,:=/+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
	const option = (name, values) => values.length ? [name, values.join(",")] : [];

	return html("p.command", ["usdtprobe", "latency", ...data.target, span.pattern, ...option("--by", span.keys),
		...option("--breakdown", [...span.parts, ...span.has_cpu ? ["cpu"] : []])].map(quote).join(" "));
}

function spanSection(span, index) {
	const examples = html("details", index ? {} : { open: "" },
		html("summary", `The slowest ${span.slowest.length}`), slowest(span, !index));

	return section(isAmbiguous(span) ? span.pattern : span.name, `${plural(span.count, "span")}, ${duration(span.self)} in all`,
		heatMap(span.heat), spanTable(span), command(span), examples);
}

function otherSpans() {
	return section("Other spans", `${number(data.other_span_count)} more names`,
		table([textColumn("span", span => span.name), countColumn("count", span => span.count),
			timeColumn("total", span => span.total), timeColumn("mean", span => span.total / span.count),
			timeColumn("max", span => span.max)], data.other_spans, "total"));
}

function flameSection(id, title, subtitle, ...notes) {
	const picture = document.getElementById(id)?.content.firstElementChild;

	if (!picture)
		return null;
	const frame = html("div.flame", picture), graph = openGraph(picture.querySelector(".graph"));
	const input = html("input", { type: "search", placeholder: "Search", "aria-label": "Search the flame graph" });
	const reset = html("button", { type: "button" }, "Reset");
	// The heading would scroll out of sight, so its text goes beside the controls.
	const heading = picture.querySelector(".heading"), view = picture.viewBox.baseVal;
	const lacks = heading.textContent.replace(/^[^;]*/, ""), top = heading.y.baseVal[0].value + 8;

	heading.remove();
	picture.setAttribute("viewBox", `0 ${top} ${view.width} ${view.height - top}`);
	graph.found = html("span");
	input.oninput = () => search(graph, input.value);
	reset.onclick = () => {
		input.value = "";
		resetGraph(graph);
	};
	return section(title, subtitle, html("p.controls", input, reset, html("span.note", "Click a box to zoom", lacks, graph.found)), frame, notes);
}

// A sentence for each way in which the page lacks something.
function listLosses() {
	const lost = sum(data.lost);

	return [
		lost > 0 && `${plural(lost, "hit")} lost while recording. Each loss came near or after a red mark on the chart of rates.`,
		data.files.map(file => [
			file.is_cut > 0 && `${file.path} is cut: the recording did not end in order, and its last hits are missing.`,
			file.holes > 0 && `${file.path} has ${file.holes + 1} parts that --last has saved, and nothing between them.`,
			file.damaged_blocks > 0 && `${file.path} has ${plural(file.damaged_blocks, "damaged block")}, with ${plural(file.damaged_hits, "hit")} known to be missing.`,
		]),
		data.spans.map(span => [
			span.lost > 0 && `${span.name}: ${number(span.lost)} lost, as too many were open or it was in doubt how they pair. Its command says which.`,
			span.without_row > 0 && `${span.name}: ${number(span.without_row)} in no row, as there were too many keys.`,
		]),
	].flat(Infinity).filter(text => text);
}

function lossSection(losses) {
	const unmatched = data.spans.filter(span => span.unmatched_starts || span.unmatched_ends);

	return section("Losses and gaps", null,
		losses.length ? html("ul", losses.map(text => html("li", text))) : html("p", "No hit was lost."),
		data.files.map(file => file.filter && html("p", `${file.path} has only the hits that passed --if ${file.filter}`)),
		data.gap_count === 0 ? html("p", "There were no gaps.") : [
			html("p", `In ${plural(data.gap_count, "gap")}, a file's probes could not fire in a process. Any hits of that time are in no total.`),
			data.gaps.length > 0 && table([textColumn("file", gap => gap.file), textColumn("reason", gap => gap.reason), countColumn("gaps", gap => gap.count),
				timeColumn("total", gap => gap.total), timeColumn("longest", gap => gap.longest)], data.gaps, "total")],
		unmatched.length > 0 && [
			html("p", "These starts and ends found no partner, and count in no span. That is usual at the edges of a recording, and after an error."),
			table([textColumn("span", span => span.name), countColumn("starts", span => span.unmatched_starts),
				countColumn("ends", span => span.unmatched_ends)], unmatched, "starts")]);
}

function header(title, losses) {
	const fact = (name, value) => value && html("div", html("dt", name), html("dd", value));
	const gaps = data.gap_count, date = new Date(data.start_unix_ms).toJSON();
	const state = [losses.length ? "incomplete" : "nothing lost", ...gaps ? [plural(gaps, "gap")] : []].join(", ");

	return html("header", html("div", html("h1", html("small", "usdtprobe report"), title),
		html("dl", fact("host", [...new Set(data.files.map(file => file.host))].join(", ")),
			fact("start", date && `${date.slice(0, 10)} ${clock(0, false)} UTC`), fact("length", duration(data.length)),
			fact("hits", number(sum(data.hits))),
			fact("losses", html(losses.length ? "a.lossy" : gaps ? "a.gappy" : "a", { href: `#${sections.at(-1).id}` }, state)))),
	data.files.length === 1 && html("p.command", data.files[0].command));
}

function nameParts() {
	for (const span of data.spans)
		for (const row of [...span.rows, ...span.slowest])
			row.parts = Object.fromEntries(partsOf(span).map((part, i) => [part, row.parts[i]]));
}

function layOut() {
	const title = data.files.map(file => file.path.split("/").at(-1)).join(", "), losses = listLosses();
	const main = html("main",
		losses.length > 0 && html("p.alert", losses[0], losses.length > 1 && " There is more under Losses and gaps."),
		data.spans.length > 0 && overview(data.spans[0]), rates(),
		data.spans.length ? data.spans.map(spanSection)
			: note("The recording has no span with both of its ends, so there are no durations to show."),
		data.other_span_count > 0 && otherSpans(),
		flameSection("span-flame", "Flame graph", "the time in spans, by what they ran within", data.not_in_flame.length > 0 &&
			note(`Left out, as they overlap other spans or are too many: ${data.not_in_flame.slice(0, 20).join(", ")}${data.not_in_flame.length > 20 ? " and more" : ""}.`)),
		flameSection("sleep-flame", "Sleeps", `where each ${data.spans[0]?.name} slept, and who woke it`),
		flameSection("stack-flame", "Stacks", "hits by probe and stack"), lossSection(losses));

	document.title = `${title}: usdtprobe report`;
	document.body.append(header(title, losses), html("nav", sections.map(({ id, title }) => html("a", { href: `#${id}` }, brief(title)))), main);
	// The root of a tall graph is at its bottom.
	for (const frame of document.querySelectorAll(".flame"))
		frame.scrollTop = frame.scrollHeight;
}

nameParts();
layOut();
