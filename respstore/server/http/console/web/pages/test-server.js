// What a test server adds: its clock, its faults, and the commands that it has received.

import { h } from "../lib/dom.js";
import { clockPanel } from "../testing/clock.js";
import { faultsPanel } from "../testing/faults.js";
import { receivedPanel } from "../testing/received.js";
import { heading } from "../ui/parts.js";

export function testServerPage({ scope }) {
  const about = "The console's own reading is not recorded, and no fault strikes it.";
  return {
    element: h(
      "div.page.test",
      heading("Test server", about),
      clockPanel(scope),
      faultsPanel(scope),
      receivedPanel(scope),
    ),
  };
}
