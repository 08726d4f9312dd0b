// The learning curves.
import { BLUE, ORANGE, chart } from "chart";
import { byId, muted } from "dom";
import { percent, whole } from "numbers";

export function showTraining(history, keptStep) {
  if (!history) {
    byId("training").replaceChildren(muted("No learning curves: history.csv is missing or damaged."));
    return;
  }
  const { step, loss, val_loss: valLoss, val_f1: valF1 } = history;
  const across = { xName: "Step", xMax: Math.max(...step, 1) };
  const validation = (plot, values) => {
    plot.line(step, values, BLUE);
    values.forEach((value, i) => plot.dot(step[i], value, BLUE, step.length > 60 ? 1.5 : 3));
  };
  const yMax = Math.max(...loss, ...valLoss) * 1.05 || 1;
  chart(byId("loss"), { ...across, yName: "Loss", yMax }, (plot) => {
    plot.line(step, loss, ORANGE, "6 4");
    validation(plot, valLoss);
  });
  chart(byId("val-f1"), { ...across, yName: "F1", yText: percent }, (plot) => {
    validation(plot, valF1);
    if (keptStep !== null && keptStep <= across.xMax) {
      plot.upright(keptStep, `kept step ${whole(keptStep)}`);
    }
  });
}
