"""The segmentation network: a U-Net whose encoder has the layout of MobileNetV4-Conv-Small.

It has no global pooling and no normalisation by image, so a tile's result does not depend on how
much glass lies around it.
"""

import re

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Module):
    """A convolution with batch normalisation and, unless `linear`, a ReLU."""

    def __init__(
        self,
        given: int,
        made: int,
        size: int,
        stride: int = 1,
        *,
        groups: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(given, made, size, stride, size // 2, groups=groups, bias=False)
        self.bn = nn.BatchNorm2d(made)
        self.linear = linear
        self.needs_float32 = groups > 1 and (size > 3 or stride > 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn(in_float32(self.conv, x) if self.needs_float32 else self.conv(x))
        return x if self.linear else functional.relu(x, inplace=True)


class InvertedBottleneck(nn.Module):
    """MobileNetV4's block. A depthwise convolution whose size is 0 is left out."""

    def __init__(
        self, given: int, wide: int, made: int, start: int, middle: int, stride: int = 1
    ) -> None:
        super().__init__()
        skip = nn.Identity()
        self.dw_start = Conv(given, given, start, groups=given, linear=True) if start else skip
        self.pw_exp = Conv(given, wide, 1)
        self.dw_mid = Conv(wide, wide, middle, stride, groups=wide) if middle else skip
        self.pw_proj = Conv(wide, made, 1, linear=True)
        self.residual = given == made and stride == 1

    def forward(self, x: Tensor) -> Tensor:
        made = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + made if self.residual else made


class Up(nn.Module):
    """A decoder stage: doubles the coarser map, and merges the encoder's finer one into it."""

    def __init__(self, coarse: int, fine: int, made: int) -> None:
        super().__init__()
        self.coarse = Conv(coarse, made, 1, linear=True)
        self.fine = Conv(fine, made, 1, linear=True)
        self.merge = Conv(made, made, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.merge(functional.relu(doubled(self.coarse(coarse)) + self.fine(fine)))


class UNet(nn.Module):
    """Gives the three labels' scores, the features behind them, and the scale that it sees."""

    def __init__(self) -> None:
        super().__init__()
        block = InvertedBottleneck
        self.stem = Conv(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(Conv(32, 32, 3, 2), Conv(32, 32, 1)),
                nn.Sequential(Conv(32, 96, 3, 2), Conv(96, 64, 1)),
                nn.Sequential(
                    block(64, 192, 96, 5, 5, stride=2),
                    *(block(96, 192, 96, 0, 3) for _ in range(4)),
                    block(96, 384, 96, 3, 0),
                ),
                nn.Sequential(
                    block(96, 576, 128, 3, 3, stride=2),
                    block(128, 512, 128, 5, 5),
                    block(128, 512, 128, 0, 5),
                    block(128, 384, 128, 0, 5),
                    *(block(128, 512, 128, 0, 3) for _ in range(2)),
                ),
            ]
        )
        self.decoder = nn.ModuleList([Up(128, 96, 96), Up(96, 64, 64), Up(64, 32, 32)])
        self.scores = nn.Conv2d(32, 3, 3, padding=1)
        self.edges = nn.Conv2d(32, 3, 1)
        self.scale = nn.Conv2d(128, 1, 1)
        for head in self.edges, self.scale:
            nn.init.zeros_(head.weight)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The scale is the base-2 logarithm of the input's µm/px over `NETWORK_MPP`."""
        maps = [self.stem(pixels)]
        for stage in self.blocks:
            maps.append(stage(maps[-1]))
        decoded = [maps.pop()]
        for stage in self.decoder:
            decoded.append(stage(decoded[-1], maps.pop()))
        deepest, coarse, middle, fine = decoded
        scores = doubled(self.scores(fine)) + in_float32(self.edges, maps.pop())
        if self.training:
            return scores, middle, self.scale(deepest)
        features = torch.cat([doubled(coarse), middle, functional.avg_pool2d(fine, 2)], 1)
        return scores, features, self.scale(deepest)

    def load_encoder(self, weights: dict[str, Tensor]) -> None:
        """Start the encoder from weights of timm's `mobilenetv4_conv_small`."""
        renamed = {
            re.sub(r"^bn1", "stem.bn", key)
            .replace("conv_stem", "stem.conv")
            .replace("bn1", "bn"): value
            for key, value in weights.items()
        }
        own = self.state_dict()
        encoder = {key: renamed[key] for key in own if key.startswith(("stem", "blocks"))}
        self.load_state_dict(own | encoder)


def in_float32(layer: nn.Module, x: Tensor) -> Tensor:
    """Run `layer` at full precision. In bfloat16 on a CPU, some gradients are 30 times slower."""
    if not layer.training:
        return layer(x)
    with torch.autocast(x.device.type, enabled=False):
        return layer(x.float()).to(x.dtype)


def doubled(x: Tensor) -> Tensor:
    # OpenCV 4 refuses a size that is computed from the input's shape, but takes a factor.
    return functional.interpolate(x, scale_factor=2, mode="bilinear")


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
