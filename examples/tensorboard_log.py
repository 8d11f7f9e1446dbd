"""Log a training to TensorBoard, with a metric of your own. Then run `tensorboard --logdir out/tensorboard`.

It needs `pip install tensorboard`.
"""

from sklearn.metrics import f1_score
from torch.utils.tensorboard import SummaryWriter

import unsmooth


def macro_f1(y, probabilities):
    return f1_score(y, probabilities.argmax(1), average="macro")


with SummaryWriter("out/tensorboard") as writer:

    def log(epoch):
        writer.add_scalar("loss/train", epoch.train_loss, epoch.number)
        writer.add_scalar("loss/validation", epoch.val_loss, epoch.number)
        writer.add_scalar("macro_f1/validation", epoch.val, epoch.number)

    result = unsmooth.train("digits", method="dsgnn", depth=8, epochs=50, metric=macro_f1, callbacks=[log])

print(f"Test {result.metric} {result.test:.3f} at epoch {result.best_epoch}.")
