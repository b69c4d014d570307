// @ts-check
// Unlike a cookie, this storage belongs to one port, and no request carries it unasked.
const [token, url] = [localStorage.getItem("token"), new URL(location.href)];
if (token && token !== url.searchParams.get("token")) {
  url.searchParams.set("token", token);
  location.replace(url);
}
