"""ResNet-18 and distilgpt2 with random weights. Each gives a model and a step's loss."""

import torch
from torch import nn
from torch.nn import functional


def convolution(inputs, outputs, size, stride):
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3, 1)
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        y = self.second(self.first(x).relu_())
        y += self.shortcut(x)
        return y.relu_()


def resnet18(batch):
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    model = nn.Sequential(
        convolution(3, 64, 7, 2),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        *map(Residual, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )
    assert sum(parameter.numel() for parameter in model.parameters()) == 11_689_512
    images, labels = torch.randn(batch, 3, 224, 224), torch.arange(batch)
    return model, lambda: functional.cross_entropy(model(images), labels)


class Decoder(nn.Module):
    """distilgpt2 for the versions of PyTorch that transformers no longer supports."""

    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(50257, 768), nn.Embedding(1024, 768)
        layer = nn.TransformerEncoderLayer(
            768, 12, 3072, activation="gelu", batch_first=True, norm_first=True
        )
        self.blocks = nn.TransformerEncoder(layer, 6, nn.LayerNorm(768))

    def forward(self, ids, labels):
        length = ids.shape[1]
        mask = torch.full((length, length), -torch.inf).triu(1)
        hidden = self.blocks(self.tokens(ids) + self.positions(torch.arange(length)), mask)
        logits = functional.linear(hidden, self.tokens.weight)
        return {"loss": functional.cross_entropy(logits[:, :-1].transpose(1, 2), labels[:, 1:])}


def distilgpt2(batch):
    if torch.__version__ < "2.5":
        model = Decoder()
    else:
        import transformers

        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6))
    assert sum(parameter.numel() for parameter in model.parameters()) == 81_912_576
    ids = torch.randint(50257, (batch, 12))
    return model, lambda: model(ids, labels=ids)["loss"]
