// Brings a still picture of a trace to life. site/picture/drawing.py writes its markup and data.
(() => {
  const PLAY_MILLISECONDS = 800;

  class Launch {
    constructor(root) {
      this.root = root;
      const data = JSON.parse(root.querySelector("script").textContent);
      this.programs = data.programs;
      this.radios = [...root.querySelectorAll("input[type=radio]")];
      this.tensors = [...root.querySelectorAll(".k-pic__tensor")];
      this.slider = root.querySelector("input[type=range]");
      this.playButton = root.querySelector("[data-play]");
      this.says = root.querySelector(".k-pic__says");
      this.listen();
      this.show(this.radios.findIndex((radio) => radio.checked), data.step);
    }

    listen() {
      const byHand = (target, type, action) =>
        target.addEventListener(type, (event) => { this.pause(); action(event); });
      this.radios.forEach((radio, i) => byHand(radio, "change", () => this.show(i, this.step)));
      this.tensors.forEach((tensor, i) =>
        byHand(tensor.querySelector("svg"), "click", (event) => this.pick(i, event)));
      for (const button of this.root.querySelectorAll("[data-move]"))
        byHand(button, "click", () => this.move(Number(button.dataset.move)));
      byHand(this.slider, "input", () => this.show(this.program, this.slider.value - 1));
      this.playButton.addEventListener("click", () => (this.timer ? this.pause() : this.play()));
    }

    // Past a program's last step comes the next program's first.
    move(by) {
      const step = this.step + by;
      if (step >= 0 && step < this.programs[this.program].steps.length)
        return this.show(this.program, step);
      const count = this.programs.length;
      this.show((this.program + by + count) % count, by > 0 ? 0 : Infinity);
    }

    play() {
      this.timer = setInterval(() => this.move(1), PLAY_MILLISECONDS);
      this.playButton.textContent = "Pause";
      this.says.setAttribute("aria-live", "off");
      this.move(1);
    }

    pause() {
      this.timer = clearInterval(this.timer);
      this.playButton.textContent = "Play";
      this.says.setAttribute("aria-live", "polite");
    }

    // Go to the next step, in any program, that touches the cell under the pointer.
    pick(tensor, event) {
      const toCells = event.currentTarget.getScreenCTM().inverse();
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toCells);
      const canvas = document.createElement("canvas").getContext("2d");
      const hits = this.programs.flatMap(({ steps }, p) => steps.flatMap((step, s) =>
        step.tensor === tensor && canvas.isPointInPath(new Path2D(step.on + step.stray), x, y)
          ? [[p, s]] : []));
      const current = hits.findIndex(([p, s]) => p === this.program && s === this.step);
      if (hits.length) this.show(...hits[(current + 1) % hits.length]);
    }

    show(program, step) {
      const { name, steps } = this.programs[program];
      this.program = program;
      this.step = Math.max(0, Math.min(step, steps.length - 1));
      const now = steps[this.step];
      this.radios[program].checked = true;
      this.tensors.forEach((tensor, i) => this.paint(tensor, steps.filter((s) => s.tensor === i), now));

      const place = `step ${this.step + 1} of ${steps.length}`;
      this.says.innerHTML = now // the sentence was escaped when it was written
        ? `<b>Program ${name}, ${place}.</b> ${now.says}`
        : `<b>Program ${name}</b> touches no memory.`;
      this.slider.max = Math.max(1, steps.length);
      this.slider.value = this.step + 1;
      this.slider.setAttribute("aria-valuetext", now ? place : "no steps");
      for (const row of this.root.querySelectorAll("[data-line]"))
        row.toggleAttribute("data-now", Number(row.dataset.line) === now?.line);
    }

    paint(tensor, steps, now) {
      const layers = {};
      for (const step of steps) {
        layers[step.kind] = (layers[step.kind] ?? "") + step.on;
        layers.off = (layers.off ?? "") + step.off;
      }
      const current = steps.includes(now);
      if (current)
        Object.assign(layers, { [`${now.kind}-now`]: now.on, "off-now": now.off, "stray-now": now.stray });
      tensor.toggleAttribute("data-now", current);
      for (const path of tensor.querySelectorAll("[data-layer]:not([data-layer=idle])"))
        path.setAttribute("d", layers[path.dataset.layer] ?? "");
    }
  }

  // A custom element, so that a picture which is added to the page later comes alive too.
  customElements.define("katas-picture", class extends HTMLElement {
    connectedCallback() {
      if (document.readyState === "loading")
        document.addEventListener("DOMContentLoaded", () => this.start(), { once: true });
      else this.start();
    }

    disconnectedCallback() {
      this.launches?.forEach((launch) => launch.pause());
    }

    start() {
      if (this.launches) return;
      for (const control of this.querySelectorAll("[hidden]")) control.hidden = false;
      for (const list of this.querySelectorAll(".k-pic__still")) list.hidden = true;
      this.launches = [...this.querySelectorAll(".k-pic__launch")].map((root) => new Launch(root));
      const tabs = [...this.querySelectorAll("[data-choice=launch] input")];
      const showChosen = () => tabs.forEach((tab, i) => {
        this.launches[i].pause();
        this.launches[i].root.hidden = !tab.checked;
      });
      for (const tab of tabs) tab.addEventListener("change", showChosen);
      showChosen();
    }
  });
})();
