// Controls that answer without Shiny's quarter-second wait. Every belief is computed by the server.

const moved = new Set();
let drawing = false;

// One slider position is on its way at a time; those passed meanwhile are skipped.
function sendMoves() {
  if (drawing || !moved.size) return;
  drawing = true;
  moved.forEach((send) => send());
  moved.clear();
  Shiny.setInputValue("moved", true, { priority: "event" });
}

Shiny.addCustomMessageHandler("drawn", (_) => {
  drawing = false;
  sendMoves();
});

class Slider extends Shiny.InputBinding {
  find(scope) {
    return $(scope).find("input[data-stops]");
  }
  getValue(slider) {
    return JSON.parse(slider.dataset.stops)[slider.value];
  }
  subscribe(slider, callback) {
    const send = () => callback(false);
    const label = () => {
      slider.previousElementSibling.textContent = this.getValue(slider);
      slider.setAttribute("aria-valuetext", this.getValue(slider));
    };
    const move = () => {
      label();
      moved.add(send);
      sendMoves();
    };
    label();
    slider.addEventListener("input", move);
    slider.form?.addEventListener("reset", () => setTimeout(move));
  }
}
Shiny.inputBindings.register(new Slider(), "blicket.slider");

function fill(id, value) {
  $(document.getElementById(id)).val(value).trigger("change");
}

const append = (text, event) => text + (/\S$/.test(text) ? " " : "") + event;

const edits = {
  add: (text, { event }) => append(text, event),
  undo: (text) => text.replace(/(\n| *\S+) *$/, ""),
  phase: (text) => (text.trim() ? text.trimEnd() + "\n" : ""),
  clear: () => "",
  test(text, { outcome }) {
    const objects = $(".shelf [aria-pressed=true]").attr("aria-pressed", false).text();
    $(".detector").toggleClass("lit", outcome === "+");
    return append(text, (objects || "_") + outcome);
  },
};

$(document)
  .on("click", ".shelf button", function () {
    this.setAttribute("aria-pressed", this.getAttribute("aria-pressed") === "false");
    $(".detector").removeClass("lit");
  })
  .on("click", "[data-edit]", function () {
    const field = document.getElementById(this.dataset.into);
    fill(field.id, edits[this.dataset.edit](field.value, this.dataset));
  })
  // A finished event is sent at once. Half of one waits, in case the rest follows.
  .on("input", "#events, #sample", function () {
    if (/[-+\n]/.test(this.value[this.selectionStart - 1] ?? "\n")) $(this).trigger("change");
  })
  .on("change", "#events, #blickets, #non_blickets", () => $("#example").val(""))
  .on("change", "#example", function () {
    const chosen = this.value;
    Object.entries(JSON.parse(chosen)).forEach(([id, value]) => fill(id, value));
    this.value = chosen;
  });
