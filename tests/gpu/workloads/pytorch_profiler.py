import torch

x = torch.ones(256, 256, device="cuda")
(x @ x).relu()
torch.cuda.synchronize()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    for _ in range(50):
        (x @ x).relu()
    torch.cuda.synchronize()
print(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events()))
