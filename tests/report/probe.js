// Sorts and filters the table of taxa, then writes the observed state to the title as JSON.
const state = { errors: [] };
addEventListener("error", (event) => state.errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => state.errors.push(event.blockedURI));
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const table = document.querySelector(".searchable table");
  const rows = () => [...table.tBodies[0].rows].filter((row) => row.checkVisibility());
  const column = (index) => rows().map((row) => row.cells[index].textContent);
  state.title = document.title;
  state.injected = "injected" in window;
  state.scripts = document.scripts.length;
  state.images = all("img").map((image) => image.naturalWidth);
  state.urls = all("[src], [href]").map((e) => e.getAttribute("src") ?? e.getAttribute("href"))
    .filter((url) => !url.startsWith("data:"));
  state.sections = all("section").map((section) => `#${section.id}`);
  state.overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth;
  state.names = rows().map((row) => row.cells[0].title || row.cells[0].textContent);
  state.sorted = {};
  for (const button of table.querySelectorAll("th button")) {
    state.sorted[button.textContent] = [0, 1].map(() => {
      button.click();
      return { names: column(0), cells: column(button.parentNode.cellIndex) };
    });
  }
  const input = document.querySelector("input");
  state.matches = ["GTcccctg", ""].map((text) => {
    input.value = text;
    input.dispatchEvent(new Event("input"));
    return rows().map((row) => row.cells[0].title);
  });
  document.title = encodeURIComponent(JSON.stringify(state));
});
