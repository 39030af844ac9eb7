"""Every rule of the product, once. The front ends call `core.api.ReasoningMemory`.

`requests` and `results` import nothing heavy, so that a server can describe its tools before it
loads the rest.
"""
