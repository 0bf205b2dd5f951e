import torch

torch.manual_seed(0)
angles = torch.tensor([0.3, -0.2], requires_grad=True)
goal = torch.tensor([0.4, 1.5])


def rotation(angle):
    c, s = angle.cos(), angle.sin()
    return torch.stack([torch.stack([c, -s]), torch.stack([s, c])])


def fingertip():
    frame, tip = torch.eye(2), torch.zeros(2)
    for angle in angles:
        frame = frame @ rotation(angle)
        tip = tip + frame[:, 0]
    return tip


for _ in range(100):
    miss = (fingertip() - goal).square().sum()
    miss.backward()
    with torch.no_grad():
        angles -= 0.1 * angles.grad
    angles.grad = None
assert miss < 0.1
