// The controls of a flame graph that is a file of its own. It follows flame.js.
const graphs = [...document.querySelectorAll(".graph")].map(openGraph);
const help = document.getElementById("help");

function askForSearch() {
	const text = prompt("Search for:") ?? "";

	graphs.forEach(graph => search(graph, text));
}

help.textContent = "Click a box to zoom. Click here or press / to search. Esc resets both.";
help.onclick = askForSearch;
addEventListener("keydown", event => {
	if (event.key === "/") {
		event.preventDefault();
		askForSearch();
	} else if (event.key === "Escape") {
		graphs.forEach(resetGraph);
	}
});
