// The line that says what the worker is doing, with a bar while it loads.

export class Meter {
  constructor(place) {
    this.place = place;
  }

  // With no text, it hides.
  show(text, share) {
    const [bar, label] = this.place.children;
    this.place.hidden = !text;
    label.textContent = text || "";
    bar.value = share ?? 0; // never indeterminate: that animation takes a core from the worker
    bar.hidden = share === undefined;
  }

  loading(done, total) {
    const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
    if (!total) this.show("Loading the grader", 0);
    else if (done < total) this.show(`Loading the grader: ${megabytes(done)} of ${megabytes(total)} MB`, done / total);
    else this.show("Loading the grader: starting Python", 1);
  }
}
