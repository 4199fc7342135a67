"""Values that a page could easily show wrongly, or damage."""

MARKUP = '<img src=x onerror="alert(1)">'
AWKWARD = [
    b"plain",
    b"",
    b"line\r\nends\r",
    b"\xef\xbb\xbfwith a byte order mark",
    b"back\\slash \\x41\xff",
    bytes(range(256)),
    "Zoë \u202e reversed".encode(),
    b'{"id":12345678901234567890,"2":1.0,"1":"a  b","1":[]}',
    b'{ "spaces": "of its own" }\n',
]
