import torch

WEIGHTS = torch.tensor([0.2989, 0.5870, 0.1140], device="cuda")
graphs = {}


def custom_kernel(data):
    x, _ = data
    if x.shape not in graphs:
        graph, held = torch.cuda.CUDAGraph(), x.clone()
        (held * WEIGHTS).sum(-1)
        with torch.cuda.graph(graph):
            result = (held * WEIGHTS).sum(-1)
        graphs[x.shape] = graph, held, result
    graph, held, result = graphs[x.shape]
    held.copy_(x)
    graph.replay()
    return result
