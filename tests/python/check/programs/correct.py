"""Correct programs, in which the checker must find nothing."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from harness import expect, run_case

# So that results on several devices can be compared with those on one.
torch.backends.cudnn.allow_tf32 = False


def models():
    """Each with a batch of eight."""
    from torchvision.models import resnet18

    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True)
    transformer = nn.Sequential(nn.Embedding(50, 64), nn.TransformerEncoder(layer, 2), nn.Flatten())
    return [
        (resnet18(num_classes=10), torch.randn(8, 3, 40, 40)),
        (transformer, torch.randint(50, (8, 16))),
    ]


def loss_of(output):
    return nn.functional.cross_entropy(output, torch.arange(len(output), device=output.device))


def train(model, batch, amp=False):
    losses = []
    for kind in ("foreach", "fused"):
        optimizer = torch.optim.AdamW(model.parameters(), **{kind: True})
        scaler = torch.amp.GradScaler(init_scale=16, enabled=amp)
        for _ in range(2):
            optimizer.zero_grad()
            with torch.autocast("cuda", enabled=amp):
                loss = loss_of(model(batch))
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            scaler.step(optimizer)
            scaler.update()
            losses.append(loss.item())
    assert losses[-1] < losses[0], losses


def each_device():
    for model, batch in models():
        expected = model(batch)
        for index in (3, 0, 1):
            moved = copy.deepcopy(model).cuda(index)
            expect(moved(batch.cuda(index)), expected, 1e-3)
            train(moved, batch.cuda(index))
    assert torch.cuda.current_device() == 0


def data_parallel():
    for model, batch in models():
        parallel = nn.DataParallel(model.cuda()).eval()
        expect(parallel(batch.cuda()), model(batch.cuda()), 1e-3)
        for amp in (False, True):
            train(copy.deepcopy(parallel).train(), batch.cuda(), amp)


def ddp():
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", device_id=torch.device("cuda", rank))
    for amp, (model, batch) in ((amp, each) for amp in (False, True) for each in models()):
        parallel = nn.parallel.DistributedDataParallel(model.cuda(), device_ids=[rank])
        loader = DataLoader(TensorDataset(batch.roll(rank, 1)), 8, num_workers=1, pin_memory=True)
        train(parallel, next(iter(loader))[0].cuda(non_blocking=True), amp)
        weights = next(model.parameters()).detach()
        total = weights.clone()
        dist.all_reduce(total)
        expect(total / dist.get_world_size(), weights)
    dist.barrier()
    dist.destroy_process_group()


def sync_norm():
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl")
    torch.manual_seed(0)
    whole, weights = torch.randn(2, 5, 3, 4)
    plain = nn.BatchNorm1d(3)
    nn.init.normal_(plain.weight)
    shared = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain)).cuda()
    own = slice(0, 2) if rank == 0 else slice(2, 5)
    part = whole[own].cuda().requires_grad_()
    expected, actual = plain(whole.requires_grad_()), shared(part)
    expected.backward(weights)
    actual.backward(weights[own].cuda())
    expect(actual, expected[own])
    expect(part.grad, whole.grad[own])
    expect(shared.running_var, plain.running_var)
    for name in ("weight", "bias"):
        dist.all_reduce(getattr(shared, name).grad)
        expect(getattr(shared, name).grad, getattr(plain, name).grad)
    dist.destroy_process_group()


def light_before_device():
    from situ3d.compat import envlight

    rank = int(os.environ["LOCAL_RANK"])
    lights = nn.ModuleList(envlight.EnvLight(max_res=32) for _ in range(2))
    torch.cuda.set_device(rank)
    expect(lights.to(rank)[1](torch.ones(5, 3, device=rank)), 0)


def lightning():
    import lightning as pl

    class System(pl.LightningModule):
        def __init__(self, model):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            assert batch[0].device.index == 2 + self.local_rank
            return loss_of(self.model(batch[0]))

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    model, batch = models()[1]
    before = loss_of(model(batch))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = pl.Trainer(devices=[2, 3], max_epochs=5, use_distributed_sampler=False, **quiet)
    trainer.fit(System(model), DataLoader(TensorDataset(batch), 8, pin_memory=True))
    assert loss_of(model.cpu()(batch)) < before


def compiled():
    torch.zeros(1, device="cuda:0")
    model, batch = models()[int(os.environ.get("MODEL", 1))]
    model, batch = model.to("cuda:2"), batch.to("cuda:2")
    expect(torch.compile(model)(batch), model(batch), 1e-2)
    train(torch.compile(model), batch)


def graphs():
    torch.zeros(1, device="cuda:0")
    for model, batch in models():
        with torch.cuda.device(1), torch.cuda.stream(stream := torch.cuda.Stream()):
            model, batch = model.cuda(), batch.cuda()
            optimizer = torch.optim.AdamW(model.parameters(), capturable=True)

            def step(model=model, batch=batch, optimizer=optimizer):
                optimizer.zero_grad()
                loss = loss_of(model(batch))
                loss.backward()
                optimizer.step()
                return loss.detach()

            first = step().item()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
                loss = step()
            for _ in range(4):
                graph.replay()
            assert loss.item() < first


def libraries():
    """Copies between devices, and NVIDIA's libraries on one after another."""
    x = torch.randn(40, 40) + 9 * torch.eye(40)
    with torch.profiler.profile() as profile:
        for index in (0, 2, 1):
            y = x.cuda(3).t().to(index, torch.float64).float().t()
            expect(torch.linalg.inv(y), torch.linalg.inv(x), 1e-3)
            expect(torch.fft.rfft2(y).abs(), torch.fft.rfft2(x).abs(), 1e-3)
            expect(y.to_sparse_csr() @ y, x @ x, 1e-3)
            expect(torch.cat([y, y]).sort(0).values, torch.cat([x, x]).sort(0).values)
            assert nn.LSTM(40, 8).cuda(index)(y)[0].isfinite().all()
    is_on_cpu = "CPU" in torch.cuda.get_device_name()
    assert is_on_cpu or any(event.device_type.name == "CUDA" for event in profile.events())


def tensors_kept_on_purpose():
    from torchvision.transforms import Normalize

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.normalize = Normalize(torch.zeros(3), torch.ones(3))
            self.convolution = nn.Conv2d(3, 3, 1)
            self.trainable = list(self.convolution.parameters())
            self.offset = torch.ones(1, device="cuda:1")
            self.cache = {torch.device("cuda:2"): torch.ones(1, device="cuda:2")}

        def cuda(self):
            super().cuda()
            self.offset = self.offset.cuda()
            return self

        def forward(self, x):
            self.offset = self.offset.to(x.device)
            return self.convolution(self.normalize(x)) + self.offset

    assert nn.DataParallel(Network().cuda())(torch.ones(4, 3, 2, 2)).is_cuda


def threads():
    """PyTorch holds locks while it opens a context, which other threads want with the GIL held."""
    torch.cuda.init()
    with ThreadPoolExecutor(5) as pool:
        monitor = pool.submit(lambda: [torch.cuda.memory_allocated(0) for _ in range(2000)])
        torch.ones(1, device="cuda:0")
        assert len(set(pool.map(torch.cuda.Stream, [1] * 4))) == 4
        assert monitor.result()


def visible_devices():
    code = (
        "import torch; count = torch.cuda.device_count(); "
        "print(count, count and int(torch.ones(5, device=count - 1).sum()), "
        "torch._C._cuda_getDeviceCount())"
    )
    for selection, expected in (("3,1", "2 5 2"), ("2", "1 5 1"), ("", "0 0 0"), ("9", "0 0 0")):
        environment = dict(os.environ, CUDA_VISIBLE_DEVICES=selection)
        output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        assert output.strip() == expected, (selection, output)
    assert torch.cuda.device_count() == 4


if __name__ == "__main__":
    run_case(globals())
