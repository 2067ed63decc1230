"""A cell's globals `tools` and `ToolError`. The requests and replies are those of request.go."""

import binascii
import json

from frockhost_values import encode

# A request needs this many bytes besides its tool and arguments.
ENVELOPE = 64


class ToolError(Exception):
    """The failure of a call. It has the call's value too if the call succeeded, but with attachments."""

    def __init__(self, message="", kind="recoverable", value=None, attachments=()):
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.value = value
        self.attachments = list(attachments)


class Tool:
    def __init__(self, channel, name):
        self._channel = channel
        self.__name__ = name

    def __repr__(self):
        return f"tools[{self.__name__!r}]"

    def __call__(self, arguments=None, /, **more):
        return self._call(arguments, more, whole=False)["value"]

    def with_attachments(self, arguments=None, /, **more):
        return self._call(arguments, more, whole=True)

    withAttachments = with_attachments

    def _call(self, arguments, more, whole):
        if arguments is not None and not hasattr(arguments, "keys"):
            raise TypeError(f"{self!r} takes keyword arguments or one dict, and not a {type(arguments).__name__}")
        members = ',"tool":%s,"whole":%s,"arguments":%s' % (encode(self.__name__), encode(whole), encode({**(arguments or {}), **more}))
        size, limit = len(members.encode()) + ENVELOPE, self._channel.job["maxMessage"]
        if size > limit:
            raise ToolError(f"the call is {size} bytes of JSON and the limit is {limit}", "fatal")
        reply = self._channel.ask(members)
        value = json.loads(reply["content"]) if reply.get("isJSON") else reply.get("content")
        attachments = [
            {"mediaType": a["mediaType"], "data": binascii.a2b_base64(a.get("data") or "")} for a in reply.get("attachments", ())
        ]
        if "kind" in reply:
            raise ToolError(reply.get("message", ""), reply["kind"], value, attachments)
        return {"value": value, "attachments": attachments}


class Tools:
    """Every name is a tool. A call of an unknown one fails with the host's reason, and a list of those that exist."""

    def __init__(self, channel):
        self._channel = channel

    def __getattr__(self, name):
        if name.startswith("_"):  # Python looks up such names on any object, and no tool has one.
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name):
        return Tool(self._channel, str(name))

    def __dir__(self):
        reply = self._channel.ask()
        if "kind" in reply:
            raise ToolError(reply["message"], reply["kind"])
        return reply["tools"]

    def __iter__(self):
        return iter(self.__dir__())
