// Zoom and search for a flame graph. Names are only ever read and written as text.
"use strict";
const MARGIN = 10, WIDTH = 1180, LABEL_INDENT = 3, COLUMN_WIDTH = 7.3;

function readBox(element) {
	const [start, share] = element.dataset.at.split(" ").map(Number);
	const [title, rect, label] = element.children;
	const name = title.textContent.slice(0, title.textContent.lastIndexOf(" ("));

	return { element, rect, label, name, start, share, y: rect.y.baseVal.value };
}

// Two boxes are either one above the other or apart, so the middle tells without rounding errors.
function isWithin(box, outer) {
	const middle = box.start + box.share / 2;

	return box.y <= outer.y && middle >= outer.start && middle <= outer.start + outer.share;
}

function writeLabel(box, width) {
	const room = Math.floor((width - 2 * LABEL_INDENT) / COLUMN_WIDTH);
	const characters = [...box.name];

	box.label.textContent = characters.length <= room ? box.name
		: room < 3 ? "" : characters.slice(0, room - 2).join("") + "..";
}

function zoom(boxes, chosen) {
	for (const box of boxes) {
		const isInside = isWithin(box, chosen), isBelow = !isInside && isWithin(chosen, box);
		const x = MARGIN + (isBelow ? 0 : WIDTH * (box.start - chosen.start) / chosen.share);
		const width = isBelow ? WIDTH : WIDTH * box.share / chosen.share;

		box.element.classList.toggle("below", isBelow);
		box.element.classList.toggle("outside", !isInside && !isBelow);
		if (isInside || isBelow) {
			box.rect.setAttribute("x", x);
			box.rect.setAttribute("width", width);
			box.label.setAttribute("x", x + LABEL_INDENT);
			writeLabel(box, width);
		}
	}
}

// Matches that stand on one another count once.
function search({ boxes, found }, text) {
	const matches = boxes.filter(box => box.element.classList.toggle("match",
		text !== "" && box.name.toLowerCase().includes(text.toLowerCase())));
	let share = 0, end = 0;

	for (const box of matches.sort((a, b) => a.start - b.start)) {
		share += Math.max(box.start + box.share - Math.max(box.start, end), 0);
		end = Math.max(end, box.start + box.share);
	}
	found.textContent = text && `; ${(100 * share).toFixed(2)}% with ${text}`;
}

// A click on any of its boxes zooms from then on.
function openGraph(element) {
	const boxes = [...element.querySelectorAll("[data-at]")].map(readBox);

	for (const box of boxes)
		box.element.onclick = () => zoom(boxes, box);
	element.style.cursor = "pointer";
	return { boxes, found: element.querySelector(".found") };
}

function resetGraph(graph) {
	zoom(graph.boxes, graph.boxes[0]);
	search(graph, "");
}
