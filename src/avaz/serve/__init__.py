"""The server: OpenAI's speech API, our own, Wyoming and the studio, over one `Service`."""
