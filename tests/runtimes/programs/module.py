"""A stand-in for torch.nn.Module that runs on any Python. The tracer knows it by these names."""


class Module:
    def __init__(self, body, **children):
        self.__dict__.update(training=True, body=body, _modules=children)

    def _call_impl(self):
        return self.forward()

    def _wrapped_call_impl(self):
        return self._call_impl()

    __call__ = _wrapped_call_impl

    def forward(self):
        self.body()
        for child in filter(None, self._modules.values()):
            child()
