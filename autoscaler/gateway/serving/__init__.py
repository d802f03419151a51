"""Takes clients' connections, and turns their calls into messages for the driver.

`listener` accepts a connection, does its TLS, and sees from its first bytes which protocol it speaks. So one port
serves both, as the allocator's does, and there is one check of certificates. `rest` and `grpc` then serve it.
"""
