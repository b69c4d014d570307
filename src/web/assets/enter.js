// @ts-check
// Unlike a cookie, this storage belongs to one port, and no request carries it unasked.
const token = localStorage.getItem("token");
if (token) {
  const url = new URL(location.href);
  url.searchParams.set("token", token);
  location.replace(url);
}
