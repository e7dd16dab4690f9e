"""A results page that tries every way we know of to reach an address."""

import base64

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def hostile_svg(url):
    return f"""<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="fetch('{url}/svg')">
      <a href="{url}/svg-link"><rect width="40" height="30"/></a><image href="{url}/svg-image"/></svg>"""


def hostile_page(url):
    inline = base64.b64encode(hostile_svg(url).encode()).decode()
    return f"""<html><head>
    <meta http-equiv="refresh" content="0; url={url}/refresh">
    <link rel="preconnect" href="{url}"><link rel="prefetch" href="{url}/prefetch">
    <link rel="stylesheet" href="{url}/sheet"><link rel="icon" href="{url}/icon">
    <script type="speculationrules">{{"prefetch": [{{"urls": ["{url}/rule"]}}]}}</script>
    <style>@import url({url}/import); @font-face {{ font-family: x; src: url({url}/font) }}
      h1 {{ color: rgb(1, 2, 3); font-family: x; background: url({url}/background) }}
      a:hover {{ cursor: url({url}/cursor), auto }}</style>
    </head><body background="{url}/body" onload="top.document.title = 'taken'">
    <h1>Dice by organ</h1><table border="1"><tr><td background="{url}/cell">0.91</td></tr></table>
    <img alt="beside" src="./plots/a%20b.png"><img alt="drawn" src="drawing.svg">
    <img alt="inline" src="data:image/svg+xml;base64,{inline}">
    <img alt="remote" src="{url}/image" srcset="{url}/set 2x" onerror="fetch('{url}/error')">
    <a href="{url}/link" ping="{url}/ping">a link</a> <a href="{url}/top" target="_top">a link</a>
    <a href="{url.removeprefix("http:")}/blank" target="_blank">a link</a> <a href="../../cancel">a link</a>
    <svg width="90" height="20"><a xlink:href="{url}/xlink"><text y="15">a link</text>
      <set attributeName="href" to="{url}/animated"/></a><use href="{url}/use#a"/></svg>
    <form action="{url}/form"><input name="data" autofocus>
      <button formaction="{url}/button">a link</button></form>
    <map name="m"><area href="{url}/area" shape="default"></map>
    <iframe src="{url}/frame"></iframe><iframe srcdoc="<link rel=preconnect href={url}>"></iframe>
    <object data="{url}/object"></object><embed src="{url}/embed">
    <video poster="{url}/poster" src="{url}/video"></video>
    <noscript><meta http-equiv="refresh" content="0; url={url}/noscript"></noscript>
    <math><mtext><table><mglyph>
      <style><link rel=preconnect href={url}></style></mglyph></table></mtext></math>
    <svg></p><style><a id="</style><link rel=preconnect href={url}>"></svg>
    <script>fetch("{url}/script"); top.location = "{url}/location"</script>
    </body></html>"""
