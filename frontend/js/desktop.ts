// The desktop app loads this into the page of a lake that it has opened itself. It gives the page no powers: the app calls it.

const OFFER_TYPE = 'application/x-limna-offer';

function drag(target: EventTarget | null, type: string, files: File[]): void {
  const dataTransfer = new DataTransfer();
  for (const file of files) dataTransfer.items.add(file);
  target?.dispatchEvent(new DragEvent(type, { dataTransfer, cancelable: true }));
}

const commands = {
  dragIn() {
    drag(window, 'dragenter', [new File([], '')]);
  },
  dragOut() {
    drag(document.querySelector('.drop-target'), 'dragleave', []);
  },
  /** The server reads each file from the disk by its ticket, so that a large one never passes through the page. */
  drop(offers: [name: string, ticket: string][]) {
    const files = offers.map(([name, ticket]) => new File([ticket], name, { type: OFFER_TYPE }));
    drag(window, 'drop', files);
  },
};

Object.assign(window, { limnaDesktop: commands });
