from types import TracebackType
from typing import final

@final
class span:
    def __new__(cls, name: str, /, **attributes: object) -> span: ...
    def __enter__(self) -> span: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...

def dump(name: str, array: object, /) -> None: ...
