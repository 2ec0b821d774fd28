// Uses the report as a reader would, then replaces the page with what it found, as JSON.
(() => {
  const text = (id) => document.getElementById(id).textContent;
  const count = (selector) => document.querySelectorAll(selector).length;
  const canvas = document.getElementById("timeline");
  const box = canvas.getBoundingClientRect();
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  const coloured = pixels.filter((red, at) => at % 4 === 0 && Math.abs(red - pixels[at + 1]) > 40);

  // The middle of the first queue's lane.
  canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: box.x + box.width / 2, clientY: box.y + 27 }));
  const views = [text("view")];
  for (const button of ["zoom-in", "zoom-all"]) {
    document.getElementById(button).click();
    views.push(text("view"));
  }
  const found = {
    verdict: text("verdict"),
    tip: text("tip"),
    views,
    painted: coloured.length / (pixels.length / 4),
    names: [...document.querySelectorAll("th code")].map((name) => name.textContent),
    charts: count("figure"),
    links: count("[src], [href]"),
    scripts: count("script"),
  };
  const escaped = (character) => `\\u00${character.charCodeAt(0).toString(16)}`;
  document.body.textContent = JSON.stringify(found).replace(/[<>&]/g, escaped);
})();
