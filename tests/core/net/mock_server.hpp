#pragma once

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <string>
#include <thread>
#include <vector>

namespace reelmark::test {

// An HTTP server on loopback that answers each request with answer(request text), in a thread of its own.
class MockServer {
 public:
  explicit MockServer(std::function<std::string(const std::string&)> answer)
      : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener_, generic, length) != 0 || ::listen(listener_, 128) != 0 ||
        ::getsockname(listener_, generic, &length) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this, answer = std::move(answer)] {
      std::vector<std::jthread> clients;
      for (int client = 0; (client = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
        clients.emplace_back([client, &answer] {
          const std::string response = answer(receive(client));
          ::send(client, response.data(), response.size(), MSG_NOSIGNAL);
          ::close(client);
        });
      }
    });
  }
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;
  ~MockServer() {
    ::shutdown(listener_, SHUT_RDWR);
    thread_.join();
    ::close(listener_);
  }

  const std::string& url() const { return url_; }

  static std::string reply(int status, const std::string& headers = "", const std::string& body = "") {
    return fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\nConnection: close\r\n\r\n{}", status,
                       headers, body.size(), body);
  }

 private:
  static std::string receive(int client) {
    std::string request;
    std::array<char, 65536> buffer{};
    for (std::size_t size = SIZE_MAX; request.size() < size;) {
      const ssize_t got = ::read(client, buffer.data(), buffer.size());
      if (got <= 0) break;
      request.append(buffer.data(), got);
      const std::size_t end = request.find("\r\n\r\n");
      if (end == std::string::npos) continue;
      const std::size_t length = request.find("Content-Length: ");
      size = end + 4 + (length < end ? std::stoul(request.substr(length + 16, 20)) : 0);
    }
    return request;
  }

  int listener_;
  std::string url_;
  std::thread thread_;
};

}  // namespace reelmark::test
