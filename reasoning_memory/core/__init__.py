"""Every rule of the product, once. The front ends call `core.api.ReasoningMemory`."""
